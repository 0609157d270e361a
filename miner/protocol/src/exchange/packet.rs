//! The packets as bytes.
//!
//! A frame is its whole length, a command, a sentinel, the payload, and the sentinel again. Integers
//! are big-endian, but the limbs of a longer number go least significant first.

/// Chain data grows with each round, but not this long.
pub const MAX_FRAME: u64 = 16 << 20;
const OVERHEAD: u64 = 20;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum WireError {
    #[error("it sent a frame of {0} bytes, where the least is 20 and the limit is 16 MiB")]
    Length(u64),
    #[error("it sent the unknown command {0}")]
    Command(u32),
    #[error("it sent a frame whose two sentinels differ")]
    Sentinel,
    #[error("it sent a frame whose length does not fit its contents")]
    Contents,
}

/// Something that has a form on the wire.
trait Field: Sized {
    fn write(&self, bytes: &mut Vec<u8>);

    /// Takes it from the front of `bytes`, if it is all there.
    fn read(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            fn write(&self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_be_bytes());
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self::from_be_bytes(bytes.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )*};
}

integers!(u8, u32, u64);

impl<const N: usize> Field for [u32; N] {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.iter().for_each(|limb| limb.write(bytes));
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        (0..N).map(|_| u32::read(bytes)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

impl<T: Field> Field for Vec<T> {
    fn write(&self, bytes: &mut Vec<u8>) {
        (self.len() as u32).write(bytes);
        self.iter().for_each(|item| item.write(bytes));
    }

    /// The list grows item by item, so a false count takes no memory.
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        (0..u32::read(bytes)?).map(|_| T::read(bytes)).collect()
    }
}

/// The protocol allows only ASCII, but another player's odd name is no reason to leave.
impl Field for String {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.as_bytes().to_vec().write(bytes);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self::from_utf8_lossy(&Vec::read(bytes)?).into())
    }
}

/// A bid as the exchange has received it. Times are nanoseconds since the Unix epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    pub client_id: String,
    pub indices: Vec<u32>,
    pub proof: [u32; 8],
    pub time_sent: u64,
    pub time_received: u64,
}

impl Field for Submission {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.client_id.write(bytes);
        self.indices.write(bytes);
        self.proof.write(bytes);
        self.time_sent.write(bytes);
        self.time_received.write(bytes);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self {
            client_id: Field::read(bytes)?,
            indices: Field::read(bytes)?,
            proof: Field::read(bytes)?,
            time_sent: Field::read(bytes)?,
            time_received: Field::read(bytes)?,
        })
    }
}

macro_rules! packets {
    ($($command:literal $name:ident { $($field:ident: $type:ty),* })*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Packet {
            $($name { $($field: $type),* },)*
        }

        impl Packet {
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name { .. } => stringify!($name),)*
                }
            }

            /// Returns the command.
            fn write_payload(&self, bytes: &mut Vec<u8>) -> u32 {
                match self {$(
                    Self::$name { $($field),* } => {
                        $($field.write(bytes);)*
                        $command
                    }
                )*}
            }

            fn reader(command: u32) -> Result<fn(&mut &[u8]) -> Option<Self>, WireError> {
                match command {
                    $($command => Ok(|bytes| Some(Self::$name { $($field: Field::read(bytes)?),* })),)*
                    _ => Err(WireError::Command(command)),
                }
            }
        }
    };
}

packets! {
    1 ServerError { message: String }
    2 ClientBeginConnect { client_id: String, miner_id: String }
    3 ServerCompleteConnect { protocol_version: u32, server_id: String, exchange_id: String }
    4 ServerBeginRound {
        round_id: u64, salt: u64, chain_data: Vec<u8>, max_indices: u32, multiplier: [u32; 4], steps: u32
    }
    5 ServerRequestBid { time_request: u64, time_deadline: u64 }
    6 ClientSendBid { round_id: u64, indices: Vec<u32>, proof: [u32; 8], time_sent: u64 }
    7 ServerCompleteRound { round_id: u64, winner: Submission, submissions: Vec<Submission> }
}

impl Packet {
    pub fn encode(&self, sentinel: u32) -> Vec<u8> {
        let (mut payload, mut frame) = (Vec::new(), Vec::new());
        let command = self.write_payload(&mut payload);
        (payload.len() as u64 + OVERHEAD).write(&mut frame);
        [command, sentinel].write(&mut frame);
        frame.extend(payload);
        sentinel.write(&mut frame);
        frame
    }

    /// Takes the first packet out of the bytes that have come so far, if it is all there. A bad
    /// length or command is refused as soon as it has come.
    pub fn decode(received: &mut Vec<u8>) -> Result<Option<Self>, WireError> {
        let mut rest = &received[..];
        let Some(length) = u64::read(&mut rest) else { return Ok(None) };
        if !(OVERHEAD..=MAX_FRAME).contains(&length) {
            return Err(WireError::Length(length));
        }
        let Some(read) = u32::read(&mut rest).map(Self::reader).transpose()? else {
            return Ok(None);
        };
        let Some(frame) = received.get(..length as usize) else { return Ok(None) };

        let (mut payload, last) = frame[16..].split_at((length - OVERHEAD) as usize);
        if last != &frame[12..16] {
            return Err(WireError::Sentinel);
        }
        let packet =
            read(&mut payload).filter(|_| payload.is_empty()).ok_or(WireError::Contents)?;
        received.drain(..length as usize);
        Ok(Some(packet))
    }
}
