//! The latest answers about pods. Replicas come together and are alike, so one answer serves them all.

use std::{array, sync::Mutex};

const SLOTS: usize = 64;

/// By a hash of the question. An answer replaces whichever had its slot.
pub struct Recent<T>([Mutex<Option<(u64, T)>>; SLOTS]);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(array::from_fn(|_| Mutex::new(None)))
    }
}

impl<T: Clone> Recent<T> {
    /// It never waits for another thread.
    pub fn get_or(&self, hash: u64, answer: impl FnOnce() -> T) -> T {
        let Ok(mut slot) = self.0[hash as usize % SLOTS].try_lock() else { return answer() };
        slot.take_if(|(known, _)| *known != hash);
        slot.get_or_insert_with(|| (hash, answer())).1.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_kept_only_for_its_own_question() {
        let recent = Recent::default();
        let answers = [(1, 'a'), (1, 'b'), (1 + SLOTS as u64, 'c'), (1, 'd')];
        assert_eq!(
            answers.map(|(hash, fresh)| recent.get_or(hash, || fresh)),
            ['a', 'a', 'c', 'd']
        );
    }
}
