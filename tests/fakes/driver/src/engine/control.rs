//! Answers to a test's requests.

use std::mem::take;
use std::sync::atomic::Ordering::SeqCst;

use offhand_fake_protocol::{Live, Request};
use serde_json::{Value, json};

use super::Engine;
use super::call::Failure;
use super::memory::Kind;

impl Engine {
    pub fn answer(&self, request: Request) -> Value {
        match request {
            Request::TakeCalls => return json!(take(&mut self.ledger.lock().calls)),
            Request::TakeViolations => return json!(take(&mut self.ledger.lock().violations)),
            Request::TakeWaste => return json!(take(&mut self.ledger.lock().waste)),
            Request::HoldsOutput => {
                let contexts = &self.objects.lock().contexts;
                return json!(contexts.iter().any(|(_, c)| c.holds_output.load(SeqCst)));
            }
            Request::Live => return json!(self.live()),
            Request::CancelFailures => return json!(take(&mut self.ledger.lock().failures).len()),
            Request::Fail { symbol, skip, code } => {
                self.ledger.lock().failures.push(Failure { symbol, skip, code });
            }
            Request::Ignore(symbol) => self.ledger.lock().ignored.push(symbol),
            Request::SetMemory { device, bytes } => {
                self.devices[self.visible[device]].set_memory_bytes(bytes);
            }
            Request::SetFreesBlock(block) => self.life.frees_return_at_once.store(!block, SeqCst),
            Request::Lose { device, code } => {
                let objects = self.objects.lock();
                let contexts = objects.contexts.iter().map(|(_, context)| context);
                contexts.filter(|c| c.device == self.visible[device]).for_each(|c| c.lose(code));
            }
            Request::ShutDown => self.life.ended.store(true, SeqCst),
        }
        Value::Null
    }

    fn live(&self) -> Live {
        let objects = self.objects.lock();
        Live {
            allocations: objects.allocations.values().filter(|a| a.kind != Kind::Variable).count(),
            signals: objects.allocations.values().filter(|a| a.kind == Kind::Signal).count(),
            device_bytes: std::array::from_fn(|ordinal| {
                objects.bytes_of(Kind::Device, |index| self.visible.get(ordinal) == Some(&index))
            }),
            pinned_bytes: objects.bytes_of(Kind::Pinned, |_| true),
            streams: objects.streams.iter().filter(|(_, stream)| !stream.is_implicit()).count(),
            events: objects.events.iter().count(),
            graphs: objects.graphs.iter().count() + objects.executables.iter().count(),
            modules: objects.modules.iter().count(),
        }
    }
}
