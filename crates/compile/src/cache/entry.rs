//! One entry as bytes: MessagePack, then a checksum that also covers the entry's key.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use offhand_core::Compiled;
use rmpv::ValueRef::{self, Array, Binary, Boolean};
use xxhash_rust::xxh3::xxh3_128;

use super::inputs::{Inputs, State};

pub fn encode(key: u128, compiled: &Compiled, inputs: &Inputs) -> Vec<u8> {
    let [names, waiters] = [&compiled.lowered_names, &compiled.grid_waiters]
        .map(|names| Array(names.iter().map(|name| name.as_str().into()).collect()));
    let inputs = inputs.iter().map(|(path, state)| {
        let state = match state {
            State::Absent => Boolean(false),
            State::Present => Boolean(true),
            State::Holds(hash) => Binary(hash),
        };
        Array(vec![Binary(path.as_os_str().as_bytes()), state])
    });
    let fields = vec![Binary(&compiled.image), names, waiters, Array(inputs.collect())];
    let mut bytes = Vec::new();
    rmpv::encode::write_value_ref(&mut bytes, &Array(fields)).expect("a Vec takes any write");
    bytes.extend(checksum(key, &bytes));
    bytes
}

pub fn decode(key: u128, bytes: &[u8]) -> Option<(Compiled, Inputs)> {
    let (mut body, _) =
        bytes.split_last_chunk().filter(|(body, sum)| checksum(key, body) == **sum)?;
    let fields = rmpv::decode::read_value_ref(&mut body).ok()?.into_array()?;
    let [Binary(image), Array(names), Array(waiters), Array(inputs)] = &fields[..] else {
        return None;
    };
    let name = |name: &ValueRef<'_>| Some(name.to_owned().as_str()?.to_owned());
    let input = |input: &ValueRef<'_>| {
        let [Binary(path), state] = &input.as_array()?[..] else { return None };
        let state = match *state {
            Boolean(false) => State::Absent,
            Boolean(true) => State::Present,
            Binary(hash) => State::Holds(hash.try_into().ok()?),
            _ => return None,
        };
        Some((OsStr::from_bytes(path).into(), state))
    };
    let lowered_names = names.iter().map(name).collect::<Option<_>>()?;
    let grid_waiters = waiters.iter().map(name).collect::<Option<_>>()?;
    let compiled = Compiled { image: image.to_vec(), lowered_names, grid_waiters, make_rule: None };
    Some((compiled, inputs.iter().map(input).collect::<Option<_>>()?))
}

fn checksum(key: u128, body: &[u8]) -> [u8; 16] {
    (xxh3_128(body) ^ key).to_le_bytes()
}
