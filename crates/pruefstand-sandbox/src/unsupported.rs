//! The sandbox's interface on systems that have none.

use pruefstand_core::Observer;

use crate::network::Network;
use crate::{Diagnosis, Error, Policy, Process, Program, Signal};

pub enum Sandbox {}

impl Sandbox {
    pub async fn start(_: &Policy, _: Network, _: Observer) -> Result<Self, Error> {
        Err(Error::Unavailable("it needs Linux".to_owned()))
    }

    pub async fn spawn(&mut self, _: &Program) -> Result<Process, Error> {
        match *self {}
    }

    pub fn expose(&self, _: u16, _: &std::path::Path) -> std::io::Result<()> {
        match *self {}
    }

    pub async fn settle(&mut self) {}

    pub async fn close(self) {}
}

pub fn run_if_init() {}

pub fn diagnose() -> Vec<Diagnosis> {
    vec![Diagnosis {
        finding: "this is not Linux".to_owned(),
        remedy: Some("Run pruefstand in a Linux virtual machine or in WSL 2.".to_owned()),
    }]
}

pub(crate) fn signal_group(_: Option<u32>, _: Signal) -> bool {
    false
}
