"""The table under every linear model but SGD's, and the arithmetic on it.

`design` holds the rows and spreads work over threads. Its kernels are in `tiles` and `long_rows`
for dense rows, `sparse` for compressed ones and `single_rows` for either, one at a time. `factors`
solves with the Gram matrices that come of them, and `common_factors` approximates one cheaply.
"""
