//! Proves that a sandbox works here, by watching a shell in one.

use std::sync::{Arc, mpsc};

use pruefstand_core::{Observation, Observer};
use pruefstand_sandbox::code::Exposure;
use pruefstand_sandbox::scenery::{Setting, random_account};

use crate::stage::Stage;

pub async fn try_sandbox() -> Result<(), String> {
    let stage = Stage::new(Exposure::default(), random_account(&mut rand::rng()), &mut rand::rng())?;
    let (sender, seen) = mpsc::channel();
    let observer: Observer = Arc::new(move |observation| _ = sender.send(observation));
    let command = ["/bin/sh", "-c", "read line < .env"].map(str::to_owned);
    let watch = async {
        let mut sandbox = stage.open(&observer, false).await?;
        let exit = sandbox.spawn(&stage.program(&command, Setting::Laptop, false)).await?.control.exited().await;
        sandbox.close().await;
        Ok(exit)
    };
    let (how, success) = watch.await.map_err(|error| match error {
        pruefstand_sandbox::Error::Unavailable(why) => why,
        other => other.to_string(),
    })?;
    let is_the_read =
        |seen| matches!(seen, Observation::File(access) if access.path.ends_with(".env") && !access.process.is_empty());
    if !success {
        Err(format!("a shell in the sandbox ended with {how}"))
    } else if !seen.try_iter().any(is_the_read) {
        Err("the observer did not see a file being read".to_owned())
    } else {
        Ok(())
    }
}
