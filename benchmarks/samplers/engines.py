"""trivet's own engines. A timed run builds the engine again, so it includes any fitting and tuning."""

from trivet import engine
from trivet.system import seeds

from .peer import CHAINS, Peer, compared, cpu_seconds


def peer(name, model):
    build = engine.load(name)
    start = cpu_seconds()
    build(model).sample([1], 10, 10)
    compile_seconds = cpu_seconds() - start

    def run(seed, draws, limit):
        start = cpu_seconds()
        values = build(model).sample([seeds.derive(seed, chain) for chain in range(CHAINS)], draws).draws
        seconds = cpu_seconds() - start
        return {name: values[..., at].copy() for at, name in enumerate(compared(model))}, seconds

    return Peer(name, "trivet", run, compile_seconds)
