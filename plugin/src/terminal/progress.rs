use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use super::one_line;

const FRAMES: [char; 4] = ['|', '/', '-', '\\'];
const ERASE_LINE: &str = "\r\x1b[2K";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

/// One line on standard error that says what the agent is doing. It shows only on a terminal.
pub struct Progress {
    began: Instant,
    frames: std::iter::Cycle<std::array::IntoIter<char, 4>>,
    shown: bool,
}

impl Progress {
    pub const PACE: Duration = Duration::from_millis(120);

    pub fn new() -> Self {
        Self { began: Instant::now(), frames: FRAMES.into_iter().cycle(), shown: false }
    }

    pub fn show(&mut self, activity: &str) {
        if io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb") {
            let (frame, seconds) = (self.frames.next().unwrap_or(' '), self.began.elapsed().as_secs());
            let line = format!("{ERASE_LINE}{WRAP_OFF}{frame} {} ({seconds}s){WRAP_ON}", one_line(activity, 100));
            self.shown = io::stderr().write_all(line.as_bytes()).is_ok();
        }
    }

    pub fn hide(&mut self) {
        if std::mem::take(&mut self.shown) {
            let _ = io::stderr().write_all(ERASE_LINE.as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.hide();
    }
}
