"""The tree grower of histogram boosting."""
