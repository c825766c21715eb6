//! Starting a driver, or saying why there is none to start.
#![allow(unsafe_code)]

use std::path::Path;

use offhand_core::driver::Driver;
use offhand_core::{BackendState, Error};

use crate::api::error;
use crate::gpu::Gpu;
use crate::{Api, Calls, Status, Vendor, Version, describe};
use offhand_runtime::backend::Unavailable;

/// Loads a vendor's driver and lists its devices. Creates no context.
pub fn load<V: Vendor>() -> Result<Vec<Box<dyn Driver>>, Unavailable> {
    let api: &'static Api<V> = Box::leak(Box::new(start()?));
    (0..api.devices.len() as u32)
        .map(|ordinal| {
            let info = describe::device(api, ordinal).map_err(broken)?;
            Ok(Box::new(Gpu::new(api, info)) as Box<dyn Driver>)
        })
        .collect()
}

fn start<V: Vendor>() -> Result<Api<V>, Unavailable> {
    let (driver, remedy) = (V::DRIVER, V::REMEDY);
    let library = V::open()
        .map_err(|tried| no_gpu::<V>(format!("no {driver} library loads: {tried}; {remedy}")))?;
    let calls = Calls::resolve(library, V::CALLS);
    let file = library.file(V::CALLS.init).map_or(driver.into(), |file| file.display().to_string());

    let (mut number, mut count) = (0, 0);
    // SAFETY: each call writes at most one int.
    let (started, versioned) = unsafe {
        let init = calls.init(0);
        let started = if init.code == 0 { calls.device_count(&mut count) } else { init };
        (started, calls.version(&mut number))
    };
    let sees_none = V::NO_GPU_CODES.contains(&started.code) || (started.code == 0 && count <= 0);
    let unavailable = |reason| if sees_none { no_gpu::<V>(reason) } else { unusable(reason) };
    let lacks =
        |symbols: Vec<&str>| unavailable(format!("{file} lacks {}; {remedy}", symbols.join(", ")));

    let (major, minor) = V::VERSION_STEPS;
    let version = Version { major: number / major, minor: number % major / minor };
    if versioned.code == 0 && version < V::OLDEST {
        let oldest = V::OLDEST;
        return Err(unavailable(format!(
            "{file} is {driver} {version}, and {oldest} is the oldest that works; {remedy}"
        )));
    }
    if sees_none {
        let cause = match started.code {
            0 => format!("{} counted none", started.symbol),
            _ => error::<V>(started).to_string(),
        };
        return Err(no_gpu::<V>(format!("{file} sees no GPU: {cause}")));
    }
    for status in [started, versioned] {
        if ![0, Status::MISSING].contains(&status.code) {
            return Err(unusable(format!(
                "{file} does not start: {}; {remedy}",
                error::<V>(status)
            )));
        }
    }

    let calls = calls.complete().map_err(lacks)?;
    let vendor = V::new(library, count as usize).map_err(lacks)?;
    let mut api = Api { calls, vendor, version, devices: Vec::new() };
    // SAFETY: the call writes one int.
    let handle = |ordinal| api.get(0, |device| unsafe { api.calls.device(device, ordinal) });
    api.devices = (0..count).map(handle).collect::<Result<_, _>>().map_err(broken)?;
    Ok(api)
}

/// The driver shows no GPU. That is a fault only if the machine has one that the user did not hide.
fn no_gpu<V: Vendor>(reason: String) -> Unavailable {
    let hidden = V::VISIBILITY_VARIABLES.iter().find_map(|name| {
        let value = std::env::var(name).ok()?;
        let first = value.split(',').next()?.trim();
        let names_a_gpu =
            first.parse::<u32>().is_ok() || first.starts_with("GPU-") || first.starts_with("MIG-");
        (!names_a_gpu).then(|| format!("{name}={value:?}"))
    });
    let (state, reason) = match (hidden, V::hardware(Path::new("/"))) {
        (Some(setting), _) => (BackendState::Absent, format!("{reason} (with {setting})")),
        (None, Some(gpu)) => {
            (BackendState::Unusable, format!("the machine has {gpu}, but {reason}"))
        }
        (None, None) => (BackendState::Absent, reason),
    };
    Unavailable { state, reason }
}

fn unusable(reason: String) -> Unavailable {
    Unavailable { state: BackendState::Unusable, reason }
}

fn broken(error: Error) -> Unavailable {
    unusable(format!("the driver cannot list its devices: {error}"))
}
