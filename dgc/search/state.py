"""The mutable scalar state of a search, which checkpoints store."""

from dataclasses import dataclass

#: The maximum step count of any embedding, and the upper bound that an initial split applies to
#: `SearchState.step_count`.
MAX_STEPS, MAX_LATER_STEPS = 24, 6


@dataclass
class SearchState:
    #: The best cost and block count at the start of the current round.
    round_cost: float
    round_k: int
    attempt_count: int = 0
    stalled_round_count: int = 0
    #: The number of consecutive views without improvement. At the view count, attempts are skipped.
    unproductive_view_count: int = 0
    #: Whether one split added so many blocks that they may be overfitted.
    oversplit: bool = False
    #: Whether the latest split candidates could not be split.
    split_failed: bool = False
    #: Whether blocks were added since the last sweep over all vertices.
    blocks_added: bool = False
    is_intensive: bool = False
    has_tried_coarsening: bool = False
    #: Whether the best partition comes from a coarsening of the graph.
    is_coarsened: bool = False
    #: The fraction of vertices with a low margin in the last sweep over all vertices.
    low_margin_fraction: float = 0.0
    #: Whether some structure barely exceeded the noise, so that more may be undetected.
    low_snr: bool = False
    has_short_cycles: bool = False
    #: The step count for later embeddings. This and the flags below are set by each initial split.
    step_count: int = MAX_STEPS
    hub_dominated: bool = False
    #: Whether the embedding had many blocks at such a low SNR that merging would undo the split.
    skip_initial_merge: bool = False
    #: Whether the embedding had no structure, in a graph too sparse for moves to find any.
    no_signal: bool = False
