//! Modules, kernels and launches.

use std::ffi::c_char;

use object::LittleEndian;
use object::elf::FileHeader64;

use super::{In, Out};
use crate::engine::code::{INVALID_VALUE, NOT_SUPPORTED, Result, require};
use crate::engine::{Arguments, Call, Geometry};

const MAX_DYNAMIC_SHARED_BYTES: i32 = 8;

/// Reads a launch's `extra` list of keys and values, which names one buffer of arguments.
fn packed<'a>(call: Call, extra: In<usize>) -> Result<Arguments<'a>> {
    let (mut buffer, mut bytes) = (0, 0);
    for index in (0..).step_by(2) {
        match extra.at(index)? {
            1 => buffer = extra.at(index + 1)?,
            2 => bytes = In(extra.at(index + 1)? as *const usize).at(0)?,
            end if end == call.vendor.pick(0, 3) => break,
            _ => return Err(INVALID_VALUE),
        }
    }
    require(buffer != 0)?;
    // SAFETY: the C caller lends a buffer of this size for the call.
    Ok(Arguments::Packed(unsafe { std::slice::from_raw_parts(buffer as *const u8, bytes) }))
}

/// An image comes with no length. Text ends at a NUL, and ELF with the later of its two tables.
fn extent(image: &In<c_char>) -> Result<&[u8]> {
    let text = image.text()?.to_bytes();
    if !text.starts_with(&object::elf::ELFMAG) {
        return Ok(text);
    }
    // SAFETY: the C caller vouches for a whole image, whose header needs no alignment.
    let header = unsafe { image.0.cast::<FileHeader64<LittleEndian>>().read_unaligned() };
    let tables = [
        (header.e_phoff, header.e_phnum, header.e_phentsize),
        (header.e_shoff, header.e_shnum, header.e_shentsize),
    ];
    let ends = tables.map(|(start, count, each)| {
        let [count, each] = [count, each].map(|it| usize::from(it.get(LittleEndian)));
        start.get(LittleEndian) as usize + count * each
    });
    // SAFETY: as above.
    Ok(unsafe { std::slice::from_raw_parts(image.0.cast(), ends[0].max(ends[1])) })
}

exports! { Driver:
    fn cuModuleLoadData | cuModuleLoadDataEx | hipModuleLoadData | hipModuleLoadDataEx(
        call, module: Out<usize>, image: In<c_char>,
    ) {
        module.set(call.load_module(extent(&image)?)?)
    }
    // The real NVRTC 13 asks a driver for a private table, and calls this without checking for it.
    fn cuGetExportTable(_call, _table: usize, _id: usize) {
        Err(NOT_SUPPORTED)
    }
    fn cuModuleUnload | hipModuleUnload(call, module: usize) {
        call.unload_module(module)
    }
    fn cuModuleGetFunction | hipModuleGetFunction(
        call, function: Out<usize>, module: usize, symbol: In<c_char>,
    ) {
        function.set(call.find_function(module, symbol.text()?)?)
    }
    fn cuModuleGetGlobal_v2 | hipModuleGetGlobal(
        call, address: Out<usize>, bytes: Out<usize>, module: usize, symbol: In<c_char>,
    ) {
        let variable = call.find_variable(module, symbol.text()?)?;
        address.offer(variable.0);
        bytes.offer(variable.1);
        Ok(())
    }
    fn cuFuncGetAttribute | hipFuncGetAttribute(call, value: Out<i32>, which: i32, function: usize) {
        value.set(call.function_attribute(function, which)?)
    }
    fn cuFuncSetAttribute(call, function: usize, which: i32, value: i32) {
        require(which == MAX_DYNAMIC_SHARED_BYTES)?;
        call.allow_shared_bytes(function, value as u32)
    }
    fn cuFuncGetParamInfo(call, function: usize, index: usize, offset: Out<usize>, bytes: Out<usize>) {
        let parameter = call.parameter(function, index)?;
        bytes.offer(parameter.1);
        offset.set(parameter.0)
    }
    fn cuLaunchKernel | hipModuleLaunchKernel(
        call, function: usize, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32,
        shared_bytes: u32, stream: usize, each: *const *const u8, extra: In<usize>,
    ) {
        require(each.is_null() || extra.0.is_null())?;
        let arguments = if extra.0.is_null() { Arguments::Each(each) } else { packed(call, extra)? };
        let geometry = Geometry { grid: [grid_x, grid_y, grid_z], block: [x, y, z], shared_bytes, is_cooperative: false };
        // SAFETY: the C caller vouches for the kernel and its arguments.
        unsafe { call.launch(function, geometry, arguments, stream) }
    }
}
