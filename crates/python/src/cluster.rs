//! A worker's connections to the other workers of a distributed fit.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use boskage_cluster::{Cluster, Listener, Peer};
use boskage_collective::{Collective, RowNumbers, ShardContext};
use boskage_runtime::error;
use pyo3::prelude::*;

use crate::errors::{OrRaise, raise};

#[pyclass(name = "Listener", module = "boskage._native", frozen)]
pub(crate) struct PyListener {
    /// `None` once it has joined a cluster.
    listener: Mutex<Option<Listener>>,
    #[pyo3(get)]
    address: String,
}

#[pymethods]
impl PyListener {
    #[new]
    fn new(py: Python<'_>, host: &str) -> PyResult<Self> {
        let listener = py.detach(|| Listener::bind(host)).or_raise()?;
        Ok(Self { address: listener.address().into(), listener: Mutex::new(Some(listener)) })
    }

    /// `peers` has each worker's address and the name that errors call it, by rank.
    fn join(
        &self,
        py: Python<'_>,
        rank: usize,
        peers: Vec<(String, String)>,
        secret: &[u8],
        timeout: f64,
    ) -> PyResult<PyCluster> {
        if !(1e-3..=1e9).contains(&timeout) {
            raise!(Parameter, "timeout is {timeout:?}, but must be from 0.001 to 1e9 seconds");
        }
        let Some(listener) = self.listener.lock().unwrap().take() else {
            raise!(Parameter, "a listener can join only once");
        };
        let peers = peers.into_iter().map(|(address, name)| Peer { address, name }).collect();
        let timeout = Duration::from_secs_f64(timeout);
        let cluster = py.detach(|| listener.join(rank, peers, secret, timeout)).or_raise()?;
        Ok(PyCluster(Arc::new(cluster)))
    }
}

#[pyclass(name = "Cluster", module = "boskage._native", frozen)]
pub(crate) struct PyCluster(Arc<Cluster>);

#[pymethods]
impl PyCluster {
    fn all_gather(&self, py: Python<'_>, data: &[u8]) -> PyResult<Vec<Vec<u8>>> {
        py.detach(|| self.0.all_gather(data.to_vec())).or_raise()
    }

    fn abort(&self, py: Python<'_>, cause: &str) {
        py.detach(|| self.0.abort(&error!(Cluster, "{cause}")));
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.0.close());
    }

    #[getter]
    fn bytes_sent(&self) -> u64 {
        self.0.bytes_sent()
    }
}

/// A worker's cluster, and the ranges of the whole table's rows that it holds.
#[derive(FromPyObject)]
pub(crate) struct Shard(Py<PyCluster>, Vec<(u64, u64)>);

impl Shard {
    pub(crate) fn context(self) -> ShardContext {
        let Self(cluster, ranges) = self;
        ShardContext {
            collective: cluster.get().0.clone(),
            row_numbers: RowNumbers::new(ranges.into_iter().map(|(start, end)| start..end)),
        }
    }
}
