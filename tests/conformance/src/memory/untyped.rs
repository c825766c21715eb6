//! Arrays and arguments whose types are values.
#![expect(clippy::undocumented_unsafe_blocks, reason = "only Offhand's calls touch the elements")]

use offhand::untyped::{AnyArguments, AnyPacker, AnyView, Array, Element, Tensor};
use offhand::{Device, ErrorKind, Figures, Launch, MemoryKind, Stream};

use crate::harness::{Outcome, refused};

fn four_zeros(stream: &Stream) -> Outcome<Tensor> {
    Ok(unsafe { Tensor::allocate(stream, MemoryKind::Device.into(), i32::DATA_TYPE, &[4], true) }?)
}

/// Launches a kernel of two `int`s, with these values after announcing two.
fn launch(device: &Device, values: &[&[u8]]) -> offhand::Result<()> {
    let kernel = device.compile("__global__ void pair(int a, int b) {}")?.kernel("pair")?;
    let pack = |mut packer: AnyPacker<'_, '_>| {
        values.iter().try_for_each(|value| packer.value(i32::DATA_TYPE, value))
    };
    unsafe { device.stream()?.launch(&kernel, Launch::new(1, 1), AnyArguments(2, pack)) }
}

cases! {
    fn fewer_or_more_arguments_than_announced_are_refused(device) {
        let one: &[u8] = &1i32.to_ne_bytes();
        launch(device, &[one; 2])?;
        refused(launch(device, &[one; 1]), ErrorKind::ArgumentMismatch);
        refused(launch(device, &[one; 3]), ErrorKind::ArgumentMismatch);
    }

    fn a_value_that_is_not_the_size_of_its_type_is_refused(device) {
        for bytes in [2, 8, 64] {
            let message = refused(launch(device, &[&vec![1; bytes], &[1; 4]]), ErrorKind::ArgumentMismatch);
            assert!(message.contains("argument 0 of pair"), "{message}");
        }
    }

    fn a_fill_value_that_is_not_the_size_of_an_element_is_refused(device) {
        let stream = device.stream()?;
        let tensor = four_zeros(&stream)?;
        refused(unsafe { tensor.part(tensor.array(), true)?.fill(&[1; 2], &stream) }, ErrorKind::ShapeMismatch);
    }

    fn an_array_needs_a_pitch_for_each_extent(device) {
        let tensor = four_zeros(&device.stream()?)?;
        let array = Array { shape: &[2, 2], ..tensor.array() };
        refused(tensor.part(array, false).map(drop), ErrorKind::ShapeMismatch);
    }

    fn a_refused_pair_keeps_its_index_and_its_figures(device) {
        let stream = device.stream()?;
        let (from, to) = (four_zeros(&stream)?, four_zeros(&stream)?);
        let (from, to) = (from.part(from.array(), true)?, to.part(to.array(), true)?);
        let error = unsafe { AnyView::copy_many(&[(from, to), (from, from)], &stream) }.unwrap_err();
        assert_eq!((error.kind(), error.index()), (ErrorKind::Overlap, Some(1)));
        assert!(matches!(error.figures(), Some(Figures::Addresses { .. })), "{error:?}");
    }
}
