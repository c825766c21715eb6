//! Occupancy, grouped launches and tensor maps, with the refusals that the vendors' headers list.

use super::{In, Out};
use crate::engine::code::{Code, INVALID_VALUE, Result, require};
use crate::engine::{Arguments, Call, Geometry};

const COOPERATIVE_LAUNCH_TOO_LARGE: Code = 720;
const INVALID_CLUSTER_SIZE: Code = 912;
const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
/// The size of each `CUtensorMapDataType` that is whole bytes.
const ELEMENT_BYTES: [u32; 13] = [1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4];

/// `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: usize,
    attributes: In<Attribute>,
    count: u32,
}

/// `CUlaunchAttribute`.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    pad: u32,
    value: [u32; 16],
}

/// A compute unit holds 32 blocks, 2,048 threads in whole warps, one block's most shared memory, and
/// four banks of 16,384 registers.
fn blocks_per_unit(call: Call, function: usize, threads: u32, dynamic_bytes: usize) -> Result<u32> {
    let [most_threads, static_bytes, registers, most_dynamic] =
        [0, 1, 4, 8].map(|which| call.function_attribute(function, which).map(|it| it as usize));
    require(threads > 0)?;
    if threads as usize > most_threads? || dynamic_bytes > most_dynamic? {
        return Ok(0);
    }
    let model = call.model();
    let by_memory = model.shared_bytes_opt_in as usize / (static_bytes? + dynamic_bytes).max(1);
    let warps = 4 * (16384 / (registers? as u32 * model.warp_size));
    let room = (warps * model.warp_size).min(2048);
    Ok((room / threads.next_multiple_of(model.warp_size)).min(by_memory.min(32) as u32))
}

fn check_resident(call: Call, function: usize, geometry: &Geometry) -> Result {
    let Geometry { grid, block, shared_bytes, .. } = *geometry;
    let threads = block.into_iter().fold(1, u32::saturating_mul);
    let most = blocks_per_unit(call, function, threads, shared_bytes as usize)?
        * call.model().compute_units;
    match grid.map(u128::from).iter().product::<u128>() > most.into() {
        true => Err(COOPERATIVE_LAUNCH_TOO_LARGE),
        false => Ok(()),
    }
}

exports! { Driver:
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor | hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
        call, blocks: Out<u32>, function: usize, threads: u32, dynamic_bytes: usize,
    ) {
        blocks.set(blocks_per_unit(call, function, threads, dynamic_bytes)?)
    }
    fn cuLaunchKernelEx(call, config: In<Config>, function: usize, each: *const *const u8, extra: usize) {
        let Config { grid, block, shared_bytes, stream, attributes, count } = config.at(0)?;
        require(extra == 0)?;
        let mut geometry = Geometry { grid, block, shared_bytes, is_cooperative: false };
        for index in 0..count as usize {
            match attributes.at(index)? {
                Attribute { id: COOPERATIVE, value: [0, ..], .. } => {}
                Attribute { id: COOPERATIVE, .. } => {
                    geometry.is_cooperative = true;
                    check_resident(call, function, &geometry)?;
                }
                Attribute { id: CLUSTER_DIMENSION, value: [x, y, z, ..], .. } => {
                    let divides = grid.iter().zip([x, y, z]).all(|(all, each)| all.checked_rem(each) == Some(0));
                    if !divides || x.saturating_mul(y).saturating_mul(z) > 8 {
                        return Err(INVALID_CLUSTER_SIZE);
                    }
                }
                _ => return Err(INVALID_VALUE),
            }
        }
        // SAFETY: the C caller vouches for the kernel and its arguments.
        unsafe { call.launch(function, geometry, Arguments::Each(each), stream) }
    }
    fn hipModuleLaunchCooperativeKernel(
        call, function: usize, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32,
        shared_bytes: u32, stream: usize, each: *const *const u8,
    ) {
        let geometry = Geometry { grid: [grid_x, grid_y, grid_z], block: [x, y, z], shared_bytes, is_cooperative: true };
        check_resident(call, function, &geometry)?;
        // SAFETY: the C caller vouches for the kernel and its arguments.
        unsafe { call.launch(function, geometry, Arguments::Each(each), stream) }
    }
    // The encoding is opaque, and no kernel here can use it.
    fn cuTensorMapEncodeTiled(
        call, map: Out<[u64; 16]>, element: u32, rank: u32, address: usize, shape: In<u64>, pitches: In<u64>,
        tile: In<u32>, steps: In<u32>, interleave: u32, swizzle: u32, promotion: u32, fill: u32,
    ) {
        call.context()?;
        let element_bytes = *ELEMENT_BYTES.get(element as usize).ok_or(INVALID_VALUE)?;
        require((map.0 as usize).is_multiple_of(64) && address.is_multiple_of(16) && (1..=5).contains(&rank))?;
        require(interleave == 0 && swizzle <= 3 && promotion <= 3 && fill <= 1)?;
        for axis in 0..rank as usize {
            let pitch = if axis == 0 { 0 } else { pitches.at(axis - 1)? };
            require((1..=1 << 32).contains(&shape.at(axis)?) && pitch.is_multiple_of(16) && pitch < 1 << 40)?;
            require((1..=256).contains(&tile.at(axis)?) && (1..=8).contains(&steps.at(axis)?))?;
        }
        let row_bytes = tile.at(0)? * element_bytes;
        require(row_bytes.is_multiple_of(16) && (swizzle == 0 || row_bytes <= 16 << swizzle))?;
        map.set([address as u64; 16])
    }
}
