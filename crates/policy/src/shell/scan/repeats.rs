//! Passing over text that only repeats, in the search of an oversized command.
//!
//! A repeat is whole turns of one of the scanner's loops, so quotes and brackets are the same after
//! it as before. Enough repeats are left for `cd ..` to reach the root, and their number stays odd or
//! even, since a flag may take the next word.

use super::Scanner;

const MIN_REPEATS: usize = 100;
const KEPT_REPEATS: usize = 24;
/// The longest repeat that is found, in turns of the loop.
const MAX_TURNS: usize = 64;

/// What one loop of the scanner remembers of its earlier turns.
#[derive(Default)]
pub struct Repeats {
    /// Where an earlier turn began, and the depth there.
    mark: Option<(usize, usize)>,
    turns: usize,
    /// The mark moves on at doubling distances, which finds a repeat soon after it starts.
    mark_moves_at: usize,
    /// No text is compared twice.
    compared_to: usize,
}

impl Scanner<'_, '_> {
    /// Begins a turn of a loop, and gives the next byte. There is none once the budget is spent.
    pub(super) fn next_turn(&mut self, repeats: &mut Repeats) -> Option<u8> {
        self.next_turn_inside(repeats, &mut 0)
    }

    /// The same, for a loop that counts the brackets which are open in `depth`.
    pub(super) fn next_turn_inside(
        &mut self,
        repeats: &mut Repeats,
        depth: &mut usize,
    ) -> Option<u8> {
        if self.reader.budget.is_spent() {
            self.at = self.text.len();
        } else if self.reader.budget.is_search() && self.heredocs.is_empty() {
            self.skip_repeats(repeats, depth);
        }
        self.peek()
    }

    #[cold]
    fn skip_repeats(&mut self, repeats: &mut Repeats, depth: &mut usize) {
        if self.at < repeats.compared_to {
            return;
        }
        if let Some((mark, earlier_depth)) = repeats.mark.filter(|(mark, _)| *mark < self.at) {
            let earlier = self.between(mark, self.text.len()).bytes();
            let same = earlier.zip(self.rest().bytes()).take_while(|(a, b)| a == b).count();
            repeats.compared_to = self.at + same;
            let length = self.at - mark;
            let (opened, closed) =
                (depth.saturating_sub(earlier_depth), earlier_depth.saturating_sub(*depth));
            let count = (same / length).min(depth.checked_div(closed).unwrap_or(usize::MAX));
            if count >= MIN_REPEATS {
                let skipped = (count - KEPT_REPEATS) & !1;
                self.at += skipped * length;
                *depth = *depth + skipped * opened - skipped * closed;
                *repeats =
                    Repeats { compared_to: self.at + KEPT_REPEATS * length, ..Repeats::default() };
                return;
            }
        }
        if repeats.turns >= repeats.mark_moves_at {
            repeats.mark = Some((self.at, *depth));
            repeats.mark_moves_at = (repeats.turns * 2).clamp(1, MAX_TURNS);
            repeats.turns = 0;
        }
        repeats.turns += 1;
    }
}
