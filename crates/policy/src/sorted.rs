//! Sorting for the indexes that are built once.

use std::collections::BinaryHeap;

/// A heapsort. `sort_unstable` is 8 KB of wasm for each type, which takes longer to compile than
/// these lists take to sort.
pub fn sorted<T: Ord>(items: Vec<T>) -> Vec<T> {
    BinaryHeap::from(items).into_sorted_vec()
}
