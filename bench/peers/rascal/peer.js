// Consumes orders with rascal. bench/harness/peer.hpp describes the lines that it reads and writes.
'use strict';

const readline = require('node:readline');
const { BrokerAsPromised, withDefaultConfig } = require('rascal');

const FIRST_ORDER_ID = 1_000_000_000;
const prefetch = Number(process.argv[3]);

function fail(error) {
  console.error(error);
  process.exit(1);
}

function configFor(queue) {
  return withDefaultConfig({
    vhosts: {
      '/': {
        connection: { url: process.env.FERRY_TEST_RABBITMQ_URL, socketOptions: { noDelay: true } },
        queues: { [queue]: { assert: false, check: true } },
        subscriptions: { orders: { queue, prefetch } },
      },
    },
  });
}

// rascal parses the JSON. Its only batched ack would also cover messages not yet handled.
function handleAll(subscription, count) {
  const seen = new Uint8Array(count);
  let arrivals = 0;
  return new Promise((resolve) => {
    subscription.on('error', fail).on('invalid_content', fail);
    subscription.on('message', (message, order, ackOrNack) => {
      const sequence = order.id - FIRST_ORDER_ID;
      if (seen[sequence] === 0) {
        seen[sequence] = 1;
        if (++arrivals === 1) console.log('started');
      }
      ackOrNack();
      if (arrivals === count) resolve();
    });
  });
}

async function main() {
  console.log('ready');
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [queue, , count] = line.split(' ');
    const broker = await BrokerAsPromised.create(configFor(queue));
    broker.on('error', fail);
    await handleAll(await broker.subscribe('orders'), Number(count));
    console.log('finished');
    await broker.shutdown();
    console.log('ready');
  }
}

main().catch(fail);
