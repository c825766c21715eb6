//! `offhand info`.

use std::fmt::{self, Write};

use anyhow::Result;
use indicatif::BinaryBytes;
use offhand::{BackendKind, BackendState, BackendStatus, Device, DeviceInfo};
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn report(options: &Options) -> Result<String> {
    let (devices, backends) = (offhand::devices(), offhand::backends());
    let default = offhand::default_device();
    let form = offhand::source_form().map_or_else(|error| error.to_string(), |it| it.to_string());
    if options.json {
        let report = json!({
            "devices": devices.iter().map(device_json).collect::<Value>(),
            "backends": backends.iter().map(backend_json).collect::<Value>(),
            "default_device": default.ok().map(|device| device.id().to_string()),
            "cpu_kernels": form,
        });
        return Ok(format!("{report:#}"));
    }

    let mut text = String::from("Devices\n");
    devices.iter().try_for_each(|device| describe(&mut text, device))?;
    match default {
        Ok(device) => writeln!(text, "\nDefault device: {}", device.id())?,
        Err(error) => writeln!(text, "\nNo default device: {error}")?,
    }
    writeln!(text, "CPU kernels: {form}")?;
    peer_matrix(&mut text, &devices)?;
    text += "\nBackends\n";
    for BackendStatus { kind, state, reason } in &backends {
        let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        writeln!(text, "  {kind:<8}{}{reason}", state_name(*state))?;
    }
    Ok(text)
}

fn state_name(state: BackendState) -> &'static str {
    match state {
        BackendState::Available => "available",
        BackendState::Absent => "absent",
        BackendState::Unusable => "unusable",
    }
}

/// What a GPU's source is compiled with.
fn headers(device: &Device) -> Option<String> {
    let compiler = match device.id().backend {
        BackendKind::Cuda => "NVRTC has",
        BackendKind::Rocm => "For hipCUB and rocWMMA, hipRTC has",
        _ => return None,
    };
    match device.vendor_headers() {
        Ok(found) => Some(format!("{compiler} {}", found?)),
        Err(error) => Some(error.message().into()),
    }
}

fn describe(text: &mut String, device: &Device) -> fmt::Result {
    let info = device.info();
    let DeviceInfo { id, name, vendor, architecture, compute_units, limits, .. } = info;
    let bytes = |bytes: usize| BinaryBytes(bytes as u64);
    writeln!(text, "  {id:<8}{name} ({vendor}, {architecture})")?;
    let mut line = |line: String| writeln!(text, "{:10}{line}", "");
    let free = match device.free_bytes() {
        Ok(free) => format!("{} free", bytes(free)),
        Err(error) => error.to_string(),
    };
    line(format!(
        "{} of memory ({free}), {compute_units} compute units",
        bytes(info.memory_bytes)
    ))?;
    line(format!(
        "blocks of up to {} threads and {} of shared memory, warps of {}",
        limits.threads_per_block,
        bytes(limits.shared_bytes.max(limits.shared_bytes_opt_in)),
        limits.warp_size
    ))?;
    headers(device).map_or(Ok(()), &mut line)?;
    let labels = [("PCI", &info.pci_address), ("UUID", &info.uuid)].into_iter();
    let labels: Vec<_> =
        labels.filter_map(|(label, value)| Some(format!("{label} {}", value.as_ref()?))).collect();
    if labels.is_empty() { Ok(()) } else { line(labels.join(", ")) }
}

fn peer_matrix(text: &mut String, devices: &[Device]) -> fmt::Result {
    writeln!(text, "\nPeers (whether the row's kernels can use the column's memory)")?;
    let mut row = |head: &str, cell: &dyn Fn(&Device) -> String| {
        let cells: String = devices.iter().map(|column| format!("{:<8}", cell(column))).collect();
        writeln!(text, "  {head:<8}{}", cells.trim_end())
    };
    row("", &|column| column.id().to_string())?;
    devices.iter().try_for_each(|device| {
        row(&device.id().to_string(), &|column| match device.can_access(column) {
            _ if column == device => "-".into(),
            true => "yes".into(),
            false => "no".into(),
        })
    })
}

fn device_json(device: &Device) -> Value {
    let (info, limits) = (device.info(), device.info().limits);
    json!({
        "id": info.id.to_string(),
        "backend": info.id.backend.name(),
        "name": info.name,
        "vendor": info.vendor,
        "architecture": info.architecture,
        "pci_address": info.pci_address,
        "uuid": info.uuid,
        "memory_bytes": info.memory_bytes,
        "free_bytes": device.free_bytes().ok(),
        "compute_units": info.compute_units,
        "limits": {
            "threads_per_block": limits.threads_per_block,
            "block": limits.block,
            "grid": limits.grid,
            "threads_per_axis": limits.threads_per_axis,
            "shared_bytes": limits.shared_bytes,
            "shared_bytes_opt_in": limits.shared_bytes_opt_in,
            "warp_size": limits.warp_size,
        },
        "headers": headers(device),
        "peers": device.peers().iter().map(|peer| peer.id().to_string()).collect::<Value>(),
    })
}

fn backend_json(status: &BackendStatus) -> Value {
    json!({ "name": status.kind.name(), "state": state_name(status.state), "reason": status.reason })
}
