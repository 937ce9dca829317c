"""Every check. One takes a block, asks its meter for measures, and yields what they show."""

from providers.review.kinds import dates, filters, groups, joins, limits, literals, nulls, numbers, repeats, unknown
from providers.review.rules import Check

# Probes are sent in this order, so those that can show an error come before the budget runs out.
CHECKS: tuple[Check, ...] = (
    unknown.unknown_forms,
    unknown.estimates,
    repeats.fan_out,
    repeats.summed_sums,
    repeats.distinct_sum,
    repeats.counted_absence,
    nulls.not_in_null,
    nulls.equals_null,
    nulls.counted_failures,
    literals.literals,
    literals.number_for_text,
    dates.range_edges,
    numbers.integer_division,
    numbers.text_comparisons,
    numbers.text_order,
    numbers.unread_dates,
    groups.arbitrary_values,
    groups.first_of_many,
    joins.off_key,
    repeats.crossed_counts,
    joins.unmatched_rows,
    joins.missing_zeroes,
    joins.empty_arrays,
    joins.undone_left_join,
    nulls.unequal_nulls,
    nulls.null_terms,
    nulls.nulls_as_zero,
    limits.limits,
    limits.numbered_ties,
    limits.distinct_on,
    limits.nulls_first,
    repeats.repeated_listing,
    groups.any_values,
    groups.merged_groups,
    groups.mean_of_means,
    groups.mean_of_rates,
    dates.partial_groups,
    dates.partial_ranges,
    dates.stale_data,
    filters.and_beside_or,
    filters.merged_by_union,
    filters.hidden_rows,
)
VIEW_CHECKS: tuple[Check, ...] = (unknown.unknown_forms, unknown.estimates, repeats.fan_out, filters.view_filter)
"""For the blocks of a view's definition, which the statement's author did not write."""
