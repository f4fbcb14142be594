"""Hidden Markov models, against hmmlearn's scaling mode."""

import copy
import functools

import numpy as np

from benchmarks.harness import Race, case


def models(n_states, emissions, seed, width=6, **options):
    """Both libraries' models, with the same random parameters."""
    from hmmlearn import hmm as peer

    from briskfit import hmm

    rng = np.random.default_rng(seed)
    values = {
        "startprob_": rng.dirichlet(np.ones(n_states)),
        "transmat_": 0.7 * np.eye(n_states) + 0.3 * rng.dirichlet(np.ones(n_states), n_states),
    }
    if emissions == "symbols":
        name, options["n_features"] = "CategoricalHMM", 30
        values["emissionprob_"] = rng.dirichlet(np.ones(30), n_states)
    else:
        name, options["covariance_type"] = "GaussianHMM", emissions
        values["means_"] = rng.normal(size=(n_states, width))
        values["covars_"] = [np.eye(width) if emissions == "full" else np.ones(width)] * n_states
    found = {}
    for who, module in ("briskfit", hmm), ("hmmlearn", peer):
        found[who] = getattr(module, name)(n_states, implementation="scaling", **options)
        for attribute, value in values.items():
            setattr(found[who], attribute, value)
    return found


def register(label, n_states, emissions, n_sequences, length, width=6):
    shape = f"{n_states} states, {emissions}, {n_sequences:,} × {length:,} steps"
    shape += "" if emissions == "symbols" else f" of {width} columns"
    lengths = [length] * n_sequences

    def sample(seed):
        return models(n_states, emissions, seed, width)["briskfit"].sample(sum(lengths), seed)[0]

    @case(f"hmm-{label}-fit", f"5 rounds of Baum-Welch from one start: {shape}", target=3)
    def fit(seed):
        X = sample(seed)
        starts = models(n_states, emissions, seed + 1, width, n_iter=5, init_params="")
        work = {who: lambda m=m: copy.deepcopy(m).fit(X, lengths) for who, m in starts.items()}
        return Race(work, lambda model: model.monitor_.history[-1], "log-likelihood")

    def answer(method, seed):
        X, fitted = sample(seed), models(n_states, emissions, seed, width)
        work = {who: functools.partial(getattr(m, method), X, lengths) for who, m in fitted.items()}
        return Race(work, lambda found: found[0] if method == "decode" else found, "log-likelihood")

    for method in "score", "decode":
        case(f"hmm-{label}-{method}", f"{method}: {shape}", target=3)(
            functools.partial(answer, method)
        )


register("two", 2, "symbols", 1, 1_000_000)
register("long", 8, "symbols", 1, 400_000)
register("wide", 32, "symbols", 1, 50_000)
register("short", 5, "symbols", 4000, 25)
register("diag", 4, "diag", 1, 200_000)
register("full", 6, "full", 100, 1000)
register("columns", 4, "full", 10, 1000, width=80)


@case("hmm-from-scratch", "GaussianHMM.fit with its own start: 4 states, 100,000 steps", target=3)
def from_scratch(seed):
    X = models(4, "diag", seed)["briskfit"].sample(100_000, seed)[0]
    blank = {
        who: functools.partial(type(model), 4, implementation="scaling", random_state=seed)
        for who, model in models(4, "diag", seed).items()
    }
    work = {who: lambda new=new: new().fit(X) for who, new in blank.items()}
    return Race(work, lambda model: model.score(X), "log-likelihood")
