//! What a rank and its relay send each other over their socket.

use std::io::{self, Read, Write};

pub(crate) const VERSION: &str = concat!("unmaze relay 2 ", env!("CARGO_PKG_VERSION"));
pub(crate) const MAX_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The numbers are the rank and how many there are. The bytes are [`VERSION`].
    Joined,
    /// The bytes say why the library cannot be loaded.
    NoLibrary,
    /// The first number is the other rank.
    Packet,
    /// To the relay, this rank's part. From it, that of one rank after the other.
    Gather,
    /// The numbers are an exit status and milliseconds, of which `u32::MAX` is for ever. If the other ranks have not
    /// closed by then, the job is ended with that status.
    Close,
    /// The first number multiplies the relay's pauses.
    SlowDown,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    pub kind: Kind,
    pub numbers: [u32; 2],
    pub bytes: Vec<u8>,
}

impl Frame {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let head = [self.kind as u32, self.numbers[0], self.numbers[1], self.bytes.len() as u32].map(u32::to_le_bytes);
        out.write_all(&[head.as_flattened(), &self.bytes].concat())
    }

    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        let mut head = [[0; 4]; 4];
        input.read_exact(head.as_flattened_mut())?;
        let [kind, first, second, length] = head.map(u32::from_le_bytes);
        let kinds = [Kind::Joined, Kind::NoLibrary, Kind::Packet, Kind::Gather, Kind::Close, Kind::SlowDown];
        let kind =
            *kinds.get(kind as usize).filter(|_| length as usize <= MAX_BYTES).ok_or(io::ErrorKind::InvalidData)?;
        let mut bytes = vec![0; length as usize];
        input.read_exact(&mut bytes)?;
        Ok(Self { kind, numbers: [first, second], bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_read_back_whole_or_not_at_all() {
        let (frame, mut bytes) =
            (Frame { kind: Kind::Close, numbers: [1, u32::MAX], bytes: b"abc".into() }, Vec::new());
        frame.write(&mut bytes).unwrap();
        assert_eq!(Frame::read(&mut &bytes[..]).unwrap(), frame);
        assert!(Frame::read(&mut &bytes[..bytes.len() - 1]).is_err() && Frame::read(&mut &[0xff; 16][..]).is_err());
    }
}
