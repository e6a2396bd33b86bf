"""Generated models of the sizes that users check, each as a table and a model file."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True)
class Shape:
    family: str
    rows: int
    columns: int
    levels: tuple[int, ...] = ()  # of each crossed grouping factor
    slopes: bool = False  # whether the first column's effect varies with the first factor

    @property
    def name(self):
        groups = f" in {' × '.join(f'{n:,}' for n in self.levels)} groups" if self.levels else ""
        return f"{self.family}, {self.rows:,} × {self.columns}{groups}{', varying slopes' * self.slopes}"

    def write(self, folder, rng):
        """Gives the model file."""
        names = [f"x{k}" for k in range(1, self.columns + 1)]
        X = rng.standard_normal((self.rows, self.columns)) + 0.5 * rng.standard_normal((self.rows, 1))
        X[:, 1:2] = X[:, 1:2] > 0.5
        table, terms = pd.DataFrame(X, columns=names), list(names)
        eta = 0.5 + X @ rng.normal(0, 0.7 / np.sqrt(self.columns), self.columns)
        for t, count in enumerate(self.levels, 1):
            shares = rng.dirichlet(np.full(count, 2.0))
            table[f"g{t}"] = level = np.r_[:count, rng.choice(count, self.rows - count, p=shares)]
            varies = self.slopes and t == 1
            eta += rng.normal(0, 0.5, count)[level] + varies * rng.normal(0, 0.25, count)[level] * X[:, 0]
            terms.append(f"({'1 + x1' if varies else '1'} | g{t})")
        table["y"] = _RESPONSES[self.family](eta, rng)
        folder.mkdir(parents=True)
        table.to_csv(folder / "data.csv", index=False)
        (folder / "model.toml").write_text(
            f'data = "data.csv"\nformula = "y ~ {" + ".join(terms)}"\nfamily = "{self.family}"\n\n'
            '[priors]\nb = "normal(0, 3)"\n'
        )
        return folder / "model.toml"


_RESPONSES = {
    "gaussian": lambda eta, rng: rng.normal(eta),
    "bernoulli": lambda eta, rng: rng.binomial(1, expit(eta)),
    "poisson": lambda eta, rng: rng.poisson(np.exp(eta)),
    "negbinomial": lambda eta, rng: rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, len(eta))),
}
USUAL = (
    Shape("bernoulli", 3020, 4),
    Shape("poisson", 500, 6),
    Shape("bernoulli", 602, 3, (7,)),
    Shape("gaussian", 144, 1, (24, 6)),
    Shape("negbinomial", 236, 4, (59,)),
    Shape("gaussian", 919, 2, (85,), slopes=True),
)
LARGE = (Shape("bernoulli", 20_000, 5, (300,)), Shape("gaussian", 100_000, 5, (1000,)))
