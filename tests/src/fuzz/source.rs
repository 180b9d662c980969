//! Assembly that remembers which parts can go without upsetting the stack.

use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Source {
    /// A word that was cut is empty, so that positions stay as they are.
    pub words: Vec<String>,
    pub parts: Vec<Part>,
}

/// A statement, a function or an expression.
#[derive(Clone, Debug)]
pub struct Part {
    pub words: Range<usize>,
    /// What can stand in its place.
    pub replacement: &'static str,
}

impl Source {
    pub fn text(&self) -> String {
        self.words.iter().map(String::as_str).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// How many words cutting the part would save.
    pub fn saving(&self, part: &Part) -> usize {
        let left = self.words[part.words.clone()].iter().filter(|word| !word.is_empty()).count();
        left.saturating_sub(part.replacement.split_whitespace().count())
    }

    pub fn cut(&mut self, part: &Part) {
        if self.saving(part) > 0 {
            self.words[part.words.clone()].fill(String::new());
            self.words[part.words.start] = part.replacement.to_owned();
        }
    }
}
