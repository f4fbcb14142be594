"""Grow trees on classes or numbers: the engine of single trees and of forests.

One loop (`loop`) visits nodes. It is compiled for one kind of *target*, which sums rows and rates
a split (`one_sum`, `many_sums`, `vectors`, `counts`, `medians`), and one kind of *columns*, which
offers a feature's splits (`bucketed`, `refined` with `ends`, `ordered`, `exact`, `drawn`,
`sparse`), with `subsets` and `groupings` beside it for categories. `contract` says what each must
do. `columns` (with `few_values` and `waves`), `targets`, `grower` and `branches` drive it.
"""
