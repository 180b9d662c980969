use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

pub const KEY: &str = "s3cr3tK3y";

pub enum Answer {
    Result(Value),
    Error(i64, String),
    Http(u16),
    HangUp,
}

/// A JSON-RPC server on loopback.
pub struct MockNode {
    pub url: String,
    methods: Arc<Mutex<Vec<String>>>,
}

impl MockNode {
    /// `answer` takes a method and its parameters.
    pub fn start(mut answer: impl FnMut(&str, &Value) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v2/{KEY}?token={KEY}", listener.local_addr().unwrap());
        let methods = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&methods);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let request = read_request(&stream);
                let method = request["method"].as_str().unwrap();
                log.lock().unwrap().push(method.to_owned());
                let (status, body) = match answer(method, &request["params"]) {
                    Answer::Result(result) => (200, json!({"result": result}).to_string()),
                    Answer::Error(code, message) => {
                        (200, json!({"error": {"code": code, "message": message}}).to_string())
                    }
                    Answer::Http(status) => (status, String::new()),
                    Answer::HangUp => continue,
                };
                let headers =
                    format!("Connection: close\r\nRetry-After: 0\r\nContent-Length: {}", body.len());
                write!(stream, "HTTP/1.1 {status} Status\r\n{headers}\r\n\r\n{body}").unwrap();
            }
        });
        Self { url, methods }
    }

    pub fn calls_of(&self, method: &str) -> usize {
        self.methods.lock().unwrap().iter().filter(|called| *called == method).count()
    }
}

fn read_request(stream: &TcpStream) -> Value {
    let mut reader = BufReader::new(stream);
    let headers =
        Vec::from_iter(reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
    let length =
        headers.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    serde_json::from_reader(reader.take(length.unwrap())).unwrap()
}
