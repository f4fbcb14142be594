"""Made-up tables with what real ones have: dates, text, wide categories, gaps and noise."""

import numpy as np
import polars as pl

_PRAISE = ["great", "lovely", "quick", "sturdy", "perfect", "friendly"]
_BLAME = ["broken", "late", "rude", "flimsy", "faulty", "noisy"]


def _zipf(rng, count, rows):
    shares = 1 / np.arange(5, count + 5)
    return rng.choice(count, rows, p=shares / shares.sum())


def _moments(rng, rows):
    seconds = rng.integers(0, 3 * 365 * 86_400, rows)
    return np.datetime64("2021-01-01", "ms") + seconds.astype("m8[s]"), seconds / 86_400


def _remarks(rng, rows):
    """Sentences of filler with a few telling words, which "not" turns round, and their tone."""
    letters = rng.integers(97, 123, (3_000, 6), dtype=np.uint8)
    words = letters.view("S6").ravel().astype("U16")[_zipf(rng, 3_000, (rows, 10))]
    tone = np.zeros(rows)
    for place in (2, 7):
        said, negated = rng.random(rows) < 0.6, rng.random(rows) < 0.15
        choice = rng.integers(0, 12, rows)
        phrases = np.char.add(np.where(negated, "not ", ""), np.array(_PRAISE + _BLAME)[choice])
        words[said, place] = phrases[said]
        tone += said * np.where(choice < 6, 1, -1) * np.where(negated, -1, 1)
    return [" ".join(row) for row in words.tolist()], tone


def _named(prefix, codes):
    return np.char.add(prefix, codes.astype(str))


def _with_gaps(rng, values, share):
    return pl.Series(np.where(rng.random(len(values)) < share, np.nan, values)).fill_nan(None)


def sales(rows, seed):
    """A skewed amount, from the shop, the product, the season and the price."""
    rng = np.random.default_rng(seed)
    shop, product, region = _zipf(rng, 800, rows), _zipf(rng, 5_000, rows), rng.integers(0, 9, rows)
    when, days = _moments(rng, rows)
    price, usual = rng.lognormal(3, 0.6, rows), rng.lognormal(0, 0.15, rows)
    offer, weekend = rng.random(rows) < 0.2, (days.astype(int) + 4) % 7 >= 5
    level = rng.normal(0, 0.35, 800)[shop] + rng.normal(0, 0.3, 5_000)[product]
    level += 0.25 * np.sin(days / 58.1 + region) + 0.3 * weekend * (region % 3) + days / 4_000
    level += 0.4 * offer * (price > 20) + 1.2 * np.log(usual) + 0.2 * np.cos(days % 1 * 6.283)
    columns = {
        "when": when,
        "shop": _named("S", shop),
        "product": _named("P", product),
        "region": _named("R", region),
        "price": price.round(2),
        "rival_price": _with_gaps(rng, (price * usual).round(2), 0.1),
        "offer": np.where(offer, "yes", "no"),
        **{f"sensor_{n}": rng.normal(size=rows).round(3) for n in range(5)},
        "target": np.exp(4 + level + rng.normal(0, 0.25, rows)).round(2),
    }
    return pl.DataFrame(columns)


def churn(rows, seed):
    """Two classes, from the time between two dates, a remark, a town and some numbers."""
    rng = np.random.default_rng(seed)
    joined, _ = _moments(rng, rows)
    stay, town, plan = rng.gamma(2, 90, rows), _zipf(rng, 2_000, rows), rng.integers(0, 5, rows)
    remarks, tone = _remarks(rng, rows)
    x = rng.normal(size=(8, rows))
    odds = -1.5 - 0.8 * tone + 1.2 * (stay < 60) + rng.normal(0, 0.7, 2_000)[town]
    odds += x[0] * (plan - 2) / 2 + np.sin(2 * x[1]) + 0.6 * x[2] * x[3] + 0.5 * np.abs(x[4])
    columns = {
        "customer_id": rng.permutation(rows) + 100_000,
        "joined": joined,
        "last_seen": joined + (stay * 86_400).astype("m8[s]"),
        "town": _named("T", town),
        "plan": _named("plan ", plan),
        "remark": remarks,
        **{f"usage_{n}": _with_gaps(rng, np.exp(x[n]).round(3), 0.03) for n in range(8)},
        "target": np.where(rng.logistic(size=rows) < odds, "left", "stayed"),
    }
    return pl.DataFrame(columns)


def tickets(rows, seed):
    """Five classes, from a message, its hour, its sender and some numbers."""
    rng = np.random.default_rng(seed)
    when, days = _moments(rng, rows)
    sender, channel = _zipf(rng, 400, rows), rng.integers(0, 4, rows)
    messages, tone = _remarks(rng, rows)
    x = rng.normal(size=(rows, 6))
    causes = np.column_stack(
        [tone, days % 1 < 0.3, x[:, 0], x[:, 1] * x[:, 2], x[:, 3] > channel / 3]
    )
    odds = causes @ rng.normal(0, 1.2, (5, 5)) + rng.normal(0, 0.8, (400, 5))[sender]
    columns = {
        "opened": when,
        "sender": _named("firm ", sender),
        "channel": _named("C", channel),
        "message": messages,
        **{f"measure_{n}": x[:, n].round(3) for n in range(6)},
        "target": _named("desk ", (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)),
    }
    return pl.DataFrame(columns)
