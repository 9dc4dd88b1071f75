// Consumes orders with Watermill's router, from RabbitMQ or from a GoChannel that it also publishes
// to. bench/harness/peer.hpp describes the lines that it reads and writes.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"
	amqp091 "github.com/rabbitmq/amqp091-go"
)

const firstOrderID = 1_000_000_000

type item struct {
	SKU      string  `json:"sku"`
	Quantity int     `json:"quantity"`
	Price    float64 `json:"price"`
}

type order struct {
	ID       int64   `json:"id"`
	Customer string  `json:"customer"`
	Currency string  `json:"currency"`
	Total    float64 `json:"total"`
	Items    []item  `json:"items"`
}

var logger = watermill.NopLogger{}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// route handles count orders. It calls running once the router is subscribed, and first when the
// first order has arrived.
func route(subscriber message.Subscriber, topic string, count int64, running, first func()) {
	seen := make([]atomic.Bool, count)
	var arrivals atomic.Int64
	finished := make(chan struct{})

	router := must(message.NewRouter(message.RouterConfig{}, logger))
	router.AddConsumerHandler("orders", topic, subscriber, func(delivery *message.Message) error {
		var placed order
		check(json.Unmarshal(delivery.Payload, &placed))
		if seen[placed.ID-firstOrderID].Swap(true) {
			return nil
		}
		switch arrivals.Add(1) {
		case 1:
			first()
		case count:
			close(finished)
		}
		return nil
	})
	go func() { check(router.Run(context.Background())) }()
	<-router.Running()
	running()
	<-finished
	fmt.Println("finished")
	check(router.Close())
	check(subscriber.Close())
}

func sayStarted() { fmt.Println("started") }

// existingQueue declares nothing, as the benchmark has made the queue.
type existingQueue struct{ amqp.TopologyBuilder }

func (existingQueue) BuildTopology(*amqp091.Channel, amqp.BuildTopologyParams, amqp.Config, watermill.LoggerAdapter) error {
	return nil
}

func fromRabbitMQ(queue string, count int64, prefetch int) {
	config := amqp.NewDurableQueueConfig(os.Getenv("FERRY_TEST_RABBITMQ_URL"))
	config.Consume.Qos.PrefetchCount = prefetch
	config.TopologyBuilder = existingQueue{config.TopologyBuilder}
	route(must(amqp.NewSubscriber(config, logger)), queue, count, func() {}, sayStarted)
}

func throughGoChannel(topic string, count int64, prefetch int) {
	// A publisher that does not block piles up a goroutine for each message, which is slower.
	config := gochannel.Config{OutputChannelBuffer: int64(prefetch), BlockPublishUntilSubscriberAck: true}
	channel := gochannel.NewGoChannel(config, logger)
	publishAll := func() {
		sayStarted()
		for sequence := range count {
			body := must(json.Marshal(order{
				ID:       firstOrderID + sequence,
				Customer: "customer-004217-north-harbour-depot",
				Currency: "EUR",
				Total:    149.75,
				Items:    []item{{"KB-1042", 1, 89.5}, {"MS-2210", 2, 24.25}, {"CB-0007", 1, 11.75}},
			}))
			check(channel.Publish(topic, message.NewMessage(watermill.NewUUID(), body)))
		}
	}
	route(channel, topic, count, publishAll, func() {})
}

func main() {
	consume := fromRabbitMQ
	if os.Args[1] == "gochannel" {
		consume = throughGoChannel
	}
	prefetch := must(strconv.Atoi(os.Args[2]))
	for {
		fmt.Println("ready")
		var name, series string
		var count int64
		if _, err := fmt.Scan(&name, &series, &count); err != nil {
			return
		}
		consume(name, count, prefetch)
	}
}
