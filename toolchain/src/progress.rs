//! What a person sees while waiting.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::Toolchain;

impl Toolchain {
    pub(crate) fn progress_bar(&self, message: &'static str, length: u64) -> ProgressBar {
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {percent}% {elapsed}").expect("a valid template");
        self.start(ProgressBar::new(length).with_style(style).with_message(message))
    }

    pub(crate) fn spinner(&self, message: String) -> ProgressBar {
        self.start(ProgressBar::new_spinner().with_message(message))
    }

    fn start(&self, bar: ProgressBar) -> ProgressBar {
        if !self.show_progress || bar.is_hidden() {
            return ProgressBar::hidden();
        }
        bar.enable_steady_tick(Duration::from_millis(200));
        bar.with_finish(ProgressFinish::AndClear)
    }
}
