"""A made-up table for the demo, with the quirks of a real one."""

import numpy as np
import polars as pl


def deliveries(rows: int, seed: int) -> pl.DataFrame:
    """Parcels by bicycle, van or foot, which are late if the way is long, wet or busy."""
    rng = np.random.default_rng(seed)
    sent = np.datetime64("2024-03-01T00:00") + rng.integers(0, 90 * 24 * 60, rows)
    hour = sent.astype("datetime64[h]").astype(int) % 24
    km = rng.gamma(3, 1.5, rows).round(1)
    vehicle = rng.choice(["bicycle", "van", "foot"], rows, p=[0.5, 0.35, 0.15])
    weather = rng.choice(["dry", "rain", "snow"], rows, p=[0.6, 0.3, 0.1])
    van = vehicle == "van"
    minutes = km * np.select([van, vehicle == "bicycle"], [2.5, 4.0], 11.0)
    minutes *= np.where(van & np.isin(hour, [7, 8, 9, 16, 17, 18]), 2.2, 1.0)
    minutes *= np.where(~van & (weather != "dry"), 1.4, 1.0) * rng.lognormal(0, 0.15, rows)
    return pl.DataFrame(
        {
            "order_id": [f"{seed}{number:05}" for number in range(rows)],
            "sent": np.char.replace(sent.astype(str), "T", " "),
            "km": km,
            "vehicle": vehicle,
            "weather": np.where(rng.random(rows) < 0.05, "n/a", weather),
            "value": [f"${price:,.2f}" for price in rng.lognormal(5, 1.2, rows)],
            "arrival": np.where(minutes > 20, "late", "on time"),
        }
    )
