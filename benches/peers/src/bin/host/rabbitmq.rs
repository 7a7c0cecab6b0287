//! The same traffic through RabbitMQ: a headers exchange, durable queues, persistent messages and
//! publisher confirms. It is handed the routing header, so it reads no XML.

use std::collections::BTreeSet;
use std::sync::Arc;

use amqprs::callbacks::ChannelCallback;
use amqprs::channel::{
    BasicAckArguments, BasicConsumeArguments, BasicPublishArguments, BasicQosArguments, Channel,
    ConfirmSelectArguments, ExchangeDeclareArguments, QueueBindArguments, QueueDeclareArguments,
};
use amqprs::connection::{Connection, OpenConnectionArguments};
use amqprs::error::Error;
use amqprs::{Ack, BasicProperties, Cancel, CloseChannel, FieldTable, Nack, Return};
use sortyard::host::async_trait;
use tokio::sync::Semaphore;

use crate::{IN_FLIGHT, Traffic};

/// Acknowledging many deliveries at once is the broker's quickest way.
const ACK_EVERY: u64 = 64;

struct Confirms {
    window: Arc<Semaphore>,
    open: BTreeSet<u64>,
}

#[async_trait]
impl ChannelCallback for Confirms {
    async fn publish_ack(&mut self, _: &Channel, ack: Ack) {
        let (tag, before) = (ack.delivery_tag(), self.open.len());
        self.open.remove(&tag);
        while ack.mutiple() && self.open.first().is_some_and(|&first| first < tag) {
            self.open.pop_first();
        }
        self.window.add_permits(before - self.open.len());
    }

    async fn publish_nack(&mut self, _: &Channel, _: Nack) {
        panic!("the broker refused a message");
    }

    async fn publish_return(&mut self, _: &Channel, _: Return, _: BasicProperties, _: Vec<u8>) {}

    async fn close(&mut self, _: &Channel, why: CloseChannel) -> Result<(), Error> {
        panic!("{why}");
    }

    async fn cancel(&mut self, _: &Channel, _: Cancel) -> Result<(), Error> {
        Ok(())
    }

    async fn flow(&mut self, _: &Channel, active: bool) -> Result<bool, Error> {
        Ok(active)
    }
}

fn header(region: &str) -> FieldTable {
    let mut table = FieldTable::new();
    table.insert("region".try_into().unwrap(), region.into());
    table
}

pub async fn relay(count: usize, port: u16) -> String {
    let traffic = Traffic::new(count);
    let login = OpenConnectionArguments::new("127.0.0.1", port, "guest", "guest");
    let (publisher, consumer) = (
        Connection::open(&login).await.unwrap(),
        Connection::open(&login).await.unwrap(),
    );
    let out = publisher.open_channel(None).await.unwrap();
    out.exchange_declare(
        ExchangeDeclareArguments::new("orders", "headers")
            .durable(true)
            .finish(),
    )
    .await
    .unwrap();
    for region in ["west", "east"] {
        let channel = consumer.open_channel(None).await.unwrap();
        channel
            .queue_declare(QueueDeclareArguments::durable_client_named(region))
            .await
            .unwrap();
        channel
            .queue_bind(
                QueueBindArguments::new(region, "orders", "")
                    .arguments(header(region))
                    .finish(),
            )
            .await
            .unwrap();
        channel
            .basic_qos(BasicQosArguments::new(0, 512, false))
            .await
            .unwrap();
        let (_, mut messages) = channel
            .basic_consume_rx(BasicConsumeArguments::new(region, ""))
            .await
            .unwrap();
        let traffic = Arc::clone(&traffic);
        tokio::spawn(async move {
            while let Some(message) = messages.recv().await {
                traffic.arrive(&message.content.unwrap());
                let tag = message.deliver.unwrap().delivery_tag();
                if tag % ACK_EVERY == 0 || messages.is_empty() {
                    channel
                        .basic_ack(BasicAckArguments::new(tag, true))
                        .await
                        .unwrap();
                }
            }
        });
    }

    let window = Arc::new(Semaphore::new(IN_FLIGHT));
    out.register_callback(Confirms {
        window: Arc::clone(&window),
        open: (1..=count as u64).collect(),
    })
    .await
    .unwrap();
    out.confirm_select(ConfirmSelectArguments::new(false))
        .await
        .unwrap();
    for _ in 0..count {
        window.acquire().await.unwrap().forget();
        let (_, order) = traffic.send().unwrap();
        let is_west = order.contains("<State>WA<") || order.contains("<State>OR<");
        let headers = header(if is_west { "west" } else { "east" });
        let properties = BasicProperties::default()
            .with_persistence(true)
            .with_headers(headers)
            .finish();
        out.basic_publish(
            properties,
            order.into_bytes(),
            BasicPublishArguments::new("orders", ""),
        )
        .await
        .unwrap();
    }
    drop(window.acquire_many(IN_FLIGHT as u32).await.unwrap());
    while !traffic.is_done() {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    traffic.row()
}
