"""An SQS client that knows nothing of Ferry.

usage: boto3_client.py ENDPOINT QUEUE send|receive|notify
"""

import json
import sys

import boto3
from botocore.config import Config

endpoint, queue, command = sys.argv[1:]
session = boto3.Session("testing", "testing", region_name="us-east-1")


def client(service):
    return session.client(service, endpoint_url=endpoint, config=Config(proxies={}))


sqs = client("sqs")
url = sqs.get_queue_url(QueueName=queue)["QueueUrl"]


def send():
    sqs.send_message(
        QueueUrl=url,
        MessageBody='{"city": "Zürich 🚢"}',
        MessageAttributes={
            "x-ferry-type": {"DataType": "String", "StringValue": "order.placed"},
            "count": {"DataType": "Number", "StringValue": "7"},
            "raw": {"DataType": "Binary", "BinaryValue": b"\x00\xff"},
        },
    )


def receive():
    """Prints one message, with each attribute as "TYPE VALUE" and binary in hex."""
    answer = sqs.receive_message(QueueUrl=url, WaitTimeSeconds=20, MessageAttributeNames=["All"])
    [message] = answer["Messages"]
    sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
    attributes = {
        name: f"{value['DataType']} {value.get('StringValue') or value['BinaryValue'].hex()}"
        for name, value in message["MessageAttributes"].items()
    }
    print(json.dumps({"body": message["Body"], **attributes}))


def notify():
    """Publishes once to an SNS topic, which has the queue as a subscriber."""
    sns = client("sns")
    topic = sns.create_topic(Name=queue)["TopicArn"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn["QueueArn"])
    sns.publish(
        TopicArn=topic,
        Message='{"id": 1}',
        MessageAttributes={"tenant": {"DataType": "String", "StringValue": "acme"}},
    )


{"send": send, "receive": receive, "notify": notify}[command]()
