//! Serde for transactions. Alloy's access lists and authorizations need a self-describing format,
//! which postcard is not, so they travel beside the rest.

use alloc::vec::Vec;
use core::mem;

use revm::{
    context::TxEnv,
    context_interface::{
        either::Either,
        transaction::{
            AccessListItem, Authorization, RecoveredAuthority, RecoveredAuthorization, SignedAuthorization,
        },
    },
    primitives::{Address, B256, U256},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

type AnyAuthorization = Either<SignedAuthorization, RecoveredAuthorization>;

#[derive(Serialize, Deserialize)]
struct WireTransaction {
    rest: TxEnv,
    access_list: Vec<(Address, Vec<B256>)>,
    authorizations: Vec<WireAuthorization>,
}

#[derive(Serialize, Deserialize)]
struct WireAuthorization {
    chain_id: U256,
    address: Address,
    nonce: u64,
    authority: Authority,
}

#[derive(Serialize, Deserialize)]
enum Authority {
    Signed { parity: u8, r: U256, s: U256 },
    Recovered(Option<Address>),
}

pub fn serialize<S: Serializer>(transactions: &[TxEnv], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(transactions.iter().cloned().map(|mut rest| {
        let access_list = mem::take(&mut rest.access_list.0);
        WireTransaction {
            access_list: access_list.into_iter().map(|item| (item.address, item.storage_keys)).collect(),
            authorizations: rest.authorization_list.drain(..).map(WireAuthorization::from).collect(),
            rest,
        }
    }))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<TxEnv>, D::Error> {
    let item = |(address, storage_keys)| AccessListItem { address, storage_keys };
    let transaction = |wire: WireTransaction| TxEnv {
        access_list: wire.access_list.into_iter().map(item).collect::<Vec<_>>().into(),
        authorization_list: wire.authorizations.into_iter().map(AnyAuthorization::from).collect(),
        ..wire.rest
    };
    Ok(Vec::deserialize(deserializer)?.into_iter().map(transaction).collect())
}

impl From<AnyAuthorization> for WireAuthorization {
    fn from(authorization: AnyAuthorization) -> Self {
        let (inner, authority): (&Authorization, _) = match &authorization {
            Either::Left(signed) => {
                (signed, Authority::Signed { parity: signed.y_parity(), r: signed.r(), s: signed.s() })
            }
            Either::Right(recovered) => (recovered, Authority::Recovered(recovered.authority())),
        };
        Self { chain_id: inner.chain_id, address: inner.address, nonce: inner.nonce, authority }
    }
}

impl From<WireAuthorization> for AnyAuthorization {
    fn from(wire: WireAuthorization) -> Self {
        let inner = Authorization { chain_id: wire.chain_id, address: wire.address, nonce: wire.nonce };
        match wire.authority {
            Authority::Signed { parity, r, s } => {
                Either::Left(SignedAuthorization::new_unchecked(inner, parity, r, s))
            }
            Authority::Recovered(authority) => Either::Right(RecoveredAuthorization::new_unchecked(
                inner,
                authority.map_or(RecoveredAuthority::Invalid, RecoveredAuthority::Valid),
            )),
        }
    }
}
