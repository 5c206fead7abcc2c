//! Answers every lookup with an address of its own. No name is ever asked for outside.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};

use hickory_proto::op::Message;
use hickory_proto::rr::{RData, Record, RecordType};
use pruefstand_core::Observation;
use pruefstand_core::host::normal_host;

use super::Network;

/// Public, because careful servers refuse private and reserved ranges. These addresses exist
/// only inside the sandbox.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(104, 18, 37, 11);
const MAX_NAMES: usize = 10_000;

#[derive(Default)]
pub struct Names {
    in_order: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Names {
    pub fn name_of(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else { return None };
        self.in_order.get(address.to_bits().checked_sub(FIRST_ADDRESS.to_bits())? as usize).cloned()
    }

    fn address_of(&mut self, name: String) -> Option<Ipv4Addr> {
        if !self.numbers.contains_key(&name) && self.in_order.len() < MAX_NAMES {
            self.numbers.insert(name.clone(), self.in_order.len() as u32);
            self.in_order.push(name.clone());
        }
        self.numbers.get(&name).map(|number| Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + number))
    }
}

/// `None` if the bytes are not a query.
pub fn answer(network: &Network, bytes: &[u8]) -> Option<Vec<u8>> {
    let query = Message::from_vec(bytes).ok().filter(|query| !query.queries.is_empty())?;
    let mut response = Message::response(query.metadata.id, query.metadata.op_code);
    response.metadata.recursion_desired = query.metadata.recursion_desired;
    response.metadata.recursion_available = true;
    for question in query.queries {
        let labels: Vec<_> = question.name().iter().map(String::from_utf8_lossy).collect();
        let name = labels.join(".");
        network.observe(Observation::Lookup(name.clone()));
        if question.query_type() == RecordType::A
            && let Some(address) = network.0.names.lock().ok()?.address_of(normal_host(&name))
        {
            response.add_answer(Record::from_rdata(question.name().clone(), 300, RData::A(address.into())));
        }
        response.add_query(question);
    }
    response.to_vec().ok()
}
