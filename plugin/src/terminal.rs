//! What standard output can do when it is a terminal: colour, and a screen that is redrawn.

use std::env;
use std::io::{self, IsTerminal};

use crate::console;
use crate::view::line::{self, Line};
use crate::view::live::Size;

const ALTERNATE_SCREEN: &str = "\x1b[?1049h";
const MAIN_SCREEN: &str = "\x1b[?1049l";
/// Hides the cursor and turns wrapping off for one frame only, so that a program that is suspended
/// or killed leaves a shell that works.
const BEGIN_FRAME: &str = "\x1b[?25l\x1b[?7l\x1b[H";
const END_FRAME: &str = "\x1b[?7h\x1b[?25h";
const CLEAR_LINE: &str = "\x1b[K";
/// For a terminal that does not tell its size.
const USUAL_SIZE: Size = Size { columns: 80, rows: 24 };

/// Whether standard output is a terminal that understands escape sequences.
pub(crate) fn is_capable() -> bool {
    if !io::stdout().is_terminal() {
        return false;
    }
    // A Windows console understands them only once asked to. Git Bash is none, and sets `TERM`.
    let is_console_capable = anstyle_query::windows::enable_ansi_colors();
    env::var_os("TERM").map_or(is_console_capable.unwrap_or(true), |name| name != "dumb")
}

fn has_colour() -> bool {
    is_capable() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Prints a view, in colour where that is wanted.
pub(crate) fn print(lines: &[Line]) -> io::Result<()> {
    console::print(&line::paint(lines, has_colour()))
}

/// The alternate screen. Dropping it brings back what the terminal showed before.
pub(crate) struct Screen {
    frame: String,
}

impl Screen {
    pub(crate) fn enter() -> io::Result<Self> {
        console::print(ALTERNATE_SCREEN)?;
        Ok(Self { frame: String::new() })
    }

    /// Shows what `view` makes of the present size, unless that is on the screen already.
    pub(crate) fn draw(&mut self, view: impl FnOnce(Size) -> Vec<Line>) -> io::Result<()> {
        let size = terminal_size::terminal_size_of(io::stdout())
            .map_or(USUAL_SIZE, |(w, h)| Size { columns: w.0.into(), rows: h.0.into() });
        let text = line::paint(&view(size), has_colour());
        let rows = text.lines().chain(std::iter::repeat("")).take(size.rows);
        // Clearing after a full row would take its last character too.
        let rows: Vec<_> = rows.map(|row| format!("{CLEAR_LINE}{row}")).collect();
        let frame = format!("{BEGIN_FRAME}{}{END_FRAME}", rows.join("\r\n"));
        if frame != self.frame {
            console::print(&frame)?;
            self.frame = frame;
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // A terminal that cannot be written to needs no restoring.
        let _ = console::print(MAIN_SCREEN);
    }
}

/// Catches the signals that would end the program with the [`Screen`] still up. The future yields
/// the exit status that a shell reports for the one that came.
#[cfg(unix)]
pub(crate) fn interruption() -> io::Result<impl Future<Output = u8>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut quit = signal(SignalKind::quit())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => 130,
            _ = quit.recv() => 131,
            _ = terminate.recv() => 143,
        }
    })
}

#[cfg(windows)]
pub(crate) fn interruption() -> io::Result<impl Future<Output = u8>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
        130
    })
}
