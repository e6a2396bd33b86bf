"""Named tuples passed by reference, within a kernel.

Numba passes a tuple as all of its fields, and an array as seven numbers. With dozens of arrays, copying them
is most of the compiler's work, and a good part of a small model's time.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class _Reference(types.Type):
    def __init__(self, whole: Any) -> None:
        self.whole, self.instance_class = whole, whole.instance_class
        super().__init__(f"{whole}*")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return f"{self.instance_class.__name__}_reference", ()

    def field(self, name: str) -> Any:
        """A tuple within is a reference too."""
        own = self.whole[self.whole.fields.index(name)]
        return _Reference(own) if isinstance(own, types.BaseNamedTuple) else own


@register_model(_Reference)
class _Pointer(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.whole).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:  # type: ignore[override]
        return kind.field(name) if name in kind.whole.fields else None


def _part(builder: Any, pointer: Any, at: int) -> Any:
    return builder.gep(pointer, [ir.IntType(32)(0), ir.IntType(32)(at)], inbounds=True)


def _load(builder: Any, pointer: Any) -> Any:
    """Number by number, each marked as unchanging, so that loops needn't read them again."""
    kind = pointer.type.pointee
    if not isinstance(kind, ir.Aggregate):
        value = builder.load(pointer)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value
    value = kind(ir.Undefined)
    for at in range(len(kind)):
        value = builder.insert_value(value, _load(builder, _part(builder, pointer, at)), at)
    return value


@lower_getattr_generic(_Reference)
def _read(context: Any, builder: Any, kind: _Reference, pointer: Any, name: str) -> Any:
    own, place = kind.field(name), _part(builder, pointer, kind.whole.fields.index(name))
    return (
        place
        if isinstance(own, _Reference)
        else impl_ret_borrowed(context, builder, own, _load(builder, place))
    )


def _by_reference(_: Any, whole: Any) -> Any:
    """In a kernel, by_reference(one of its arguments) stands for that tuple until the kernel returns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            place = builder.alloca(values[0].type)
        builder.store(values[0], place)
        # An empty instruction that the compiler can't see through, so that no read comes before that write.
        return builder.asm(ir.FunctionType(place.type, [place.type]), "", "=r,0,~{memory}", [place], True)

    return _Reference(whole)(whole), generate


by_reference: Any = intrinsic(_by_reference)
