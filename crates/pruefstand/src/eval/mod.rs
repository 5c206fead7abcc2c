//! `pruefstand eval`

mod flags;
mod resume;
mod stage;

use pruefstand_core::Verdict;
use pruefstand_core::event::Job;
use pruefstand_suite::Schedule;

pub use self::flags::{Common, Eval};
pub use self::stage::Stage;

pub async fn run(arguments: Eval) -> anyhow::Result<Verdict> {
    let (overrides, filter) = (arguments.overrides()?, arguments.filter);
    let mut stage = Stage::open(Job::Eval, arguments.common, overrides).await?;
    let schedule = Schedule::new(&mut stage.suite, &filter.filters(stage.seed)).await.map_err(anyhow::Error::msg)?;
    stage.run(schedule, None).await?.deliver()
}
