//! One HTML file that needs nothing else.

mod flow;
mod player;

use std::path::Path;

use pruefstand_core::Judgement;

use crate::template::{Error, Pages};
use crate::view;

pub fn render(judgement: &Judgement, folder: &Path) -> Result<String, Error> {
    let mut view = view::of(judgement, folder);
    if let Some(suite) = &judgement.suite {
        view["suite"]["flow"] = flow::picture(suite);
        // Without a `<`, no text can end the element that holds it.
        view["suite"]["runs"] = player::runs(suite).to_string().replace('<', r"\u003c").into();
    }
    Pages::new().render("report.html", &view)
}
