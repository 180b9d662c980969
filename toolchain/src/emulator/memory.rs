//! 4 GiB of lazily mapped memory that refuses misaligned access, as zkVMs do.

use std::{marker::PhantomData, ops::Range};

use ckb_vm::{Bytes, Error, Register};
use memmap2::{MmapMut, MmapOptions, UncheckedAdvice};

use super::Image;

const SIZE: u64 = 1 << 32;
/// The gap that the link script leaves below the stack.
const STACK_GUARD: u64 = 1 << 20;

pub struct Memory<R> {
    bytes: MmapMut,
    readable_from: u64,
    writable_from: u64,
    register: PhantomData<R>,
}

impl<R> Memory<R> {
    pub fn with_image(image: &Image) -> Result<Self, Error> {
        let mut bytes = MmapOptions::new().len(SIZE as usize).no_reserve_swap().map_anon()?;
        for (address, data) in image.segments().filter(|&(address, _)| address < image.stack_bottom) {
            bytes[address as usize..][..data.len()].copy_from_slice(data);
        }
        Ok(Self {
            bytes,
            readable_from: image.text.start,
            writable_from: image.stack_bottom,
            register: PhantomData,
        })
    }

    /// Puts the writable memory as it is when the program starts.
    pub fn reset(&mut self, image: &Image) -> Result<(), Error> {
        let (start, length) = (self.writable_from as usize, (SIZE - self.writable_from) as usize);
        if cfg!(target_os = "linux") {
            // SAFETY: this zeroes pages of a private mapping, to which `&mut self` is the only reference.
            unsafe { self.bytes.unchecked_advise_range(UncheckedAdvice::DontNeed, start, length)? };
        } else {
            *self = Self::with_image(image)?;
        }
        let mut writable = image.segments().filter(|&(address, _)| address >= image.stack_bottom);
        writable.try_for_each(|(address, data)| self.write(address, data))
    }

    pub fn read(&self, address: u64, length: u64) -> Result<&[u8], Error> {
        Ok(&self.bytes[self.range("read", self.readable_from, address, length)?])
    }

    pub fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Error> {
        let range = self.range("write", self.writable_from, address, data.len() as u64)?;
        self.bytes[range].copy_from_slice(data);
        Ok(())
    }

    fn range(&self, access: &str, lowest: u64, address: u64, length: u64) -> Result<Range<usize>, Error> {
        match address.checked_add(length) {
            // An empty slice may dangle.
            _ if length == 0 => Ok(0..0),
            Some(end) if address >= lowest && end <= SIZE => Ok(address as usize..end as usize),
            _ => Err(self.fault(access, address, length, 1)),
        }
    }

    #[inline(always)]
    fn load<const N: usize>(&self, address: u64) -> Result<[u8; N], Error> {
        if !is_aligned_and_in_range::<N>(address) || address < self.readable_from {
            return Err(self.fault("load", address, N as u64, N as u64));
        }
        // SAFETY: an aligned access that starts within the mapping also ends within it.
        Ok(unsafe { self.bytes.as_ptr().add(address as usize).cast::<[u8; N]>().read() })
    }

    #[inline(always)]
    fn store<const N: usize>(&mut self, address: u64, value: [u8; N]) -> Result<(), Error> {
        if !is_aligned_and_in_range::<N>(address) || address < self.writable_from {
            return Err(self.fault("store", address, N as u64, N as u64));
        }
        // SAFETY: an aligned access that starts within the mapping also ends within it.
        unsafe { self.bytes.as_mut_ptr().add(address as usize).cast::<[u8; N]>().write(value) };
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn fault(&self, access: &str, address: u64, length: u64, alignment: u64) -> Error {
        let problem = if !address.is_multiple_of(alignment) {
            "misaligned"
        } else if (self.writable_from - STACK_GUARD..self.writable_from).contains(&address) {
            "stack overflow:"
        } else {
            "forbidden"
        };
        Error::External(format!("{problem} {access} of {length} bytes at {address:#x}"))
    }
}

#[inline(always)]
fn is_aligned_and_in_range<const N: usize>(address: u64) -> bool {
    address & !(SIZE - N as u64) == 0
}

macro_rules! accessors {
    ($($load:ident $store:ident $integer:ty;)*) => {$(
        #[inline(always)]
        fn $load(&mut self, address: &R) -> Result<R, Error> {
            Ok(R::from_u64(<$integer>::from_le_bytes(self.load(address.to_u64())?).into()))
        }

        #[inline(always)]
        fn $store(&mut self, address: &R, value: &R) -> Result<(), Error> {
            self.store(address.to_u64(), (value.to_u64() as $integer).to_le_bytes())
        }
    )*};
}

/// ckb-vm's I and M instructions use only the loads and stores. The rest of the trait serves its own
/// loader, page flags and atomics.
impl<R: Register> ckb_vm::Memory for Memory<R> {
    type REG = R;

    accessors! {
        load8 store8 u8;
        load16 store16 u16;
        load32 store32 u32;
        load64 store64 u64;
    }

    fn memory_size(&self) -> usize {
        SIZE as usize
    }

    fn execute_load16(&mut self, address: u64) -> Result<u16, Error> {
        self.load(address).map(u16::from_le_bytes)
    }

    fn execute_load32(&mut self, address: u64) -> Result<u32, Error> {
        self.load(address).map(u32::from_le_bytes)
    }

    fn store_byte(&mut self, address: u64, length: u64, value: u8) -> Result<(), Error> {
        self.write(address, &vec![value; length as usize])
    }

    fn store_bytes(&mut self, address: u64, data: &[u8]) -> Result<(), Error> {
        self.write(address, data)
    }

    fn load_bytes(&mut self, address: u64, length: u64) -> Result<Bytes, Error> {
        self.read(address, length).map(Bytes::copy_from_slice)
    }

    fn new() -> Self {
        unreachable!("memory is made from an image")
    }

    fn new_with_memory(_: usize) -> Self {
        unreachable!("memory is made from an image")
    }

    fn init_pages(&mut self, _: u64, _: u64, _: u8, _: Option<Bytes>, _: u64) -> Result<(), Error> {
        Err(Error::Unimplemented)
    }

    fn fetch_flag(&mut self, _: u64) -> Result<u8, Error> {
        Err(Error::Unimplemented)
    }

    fn set_flag(&mut self, _: u64, _: u8) -> Result<(), Error> {
        Err(Error::Unimplemented)
    }

    fn clear_flag(&mut self, _: u64, _: u8) -> Result<(), Error> {
        Err(Error::Unimplemented)
    }

    fn lr(&self) -> &R {
        unreachable!("atomic instructions are not decoded")
    }

    fn set_lr(&mut self, _: &R) {
        unreachable!("atomic instructions are not decoded")
    }
}

#[cfg(test)]
mod tests {
    use ckb_vm::Memory as _;

    use super::*;
    use crate::{Target, Toolchain};

    #[test]
    fn access_is_checked_and_a_reset_forgets_it() {
        let image = Toolchain::new().unwrap().baseline(Target::Riscv64).unwrap().image;
        let (mut memory, stack) = (Memory::<u64>::with_image(&image).unwrap(), image.stack_bottom);
        let mut fault = |address| memory.store64(&address, &1).unwrap_err().to_string();
        assert!(fault(stack + 4).contains("misaligned store"));
        assert!(fault(stack - 8).contains("stack overflow"));
        assert!(fault(image.entry & !7).contains("forbidden"));
        assert!(fault(SIZE).contains("forbidden"));
        assert!(memory.load8(&0).is_err() && memory.load32(&(stack + 2)).is_err());

        memory.store64(&(SIZE - 8), &7).unwrap();
        assert_eq!(memory.load64(&(SIZE - 8)), Ok(7));
        memory.reset(&image).unwrap();
        assert_eq!(memory.load64(&(SIZE - 8)), Ok(0));
    }
}
