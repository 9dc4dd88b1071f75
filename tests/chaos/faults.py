"""Each fault does its harm and undoes it. Durations are seeded, and often outlast a lease."""

import contextlib
import signal


def last_a_while(run):
    run.carry_on(seconds=run.random.uniform(0.5, 6))


def kill(member):
    member.kill()
    member.start()


def drain(member):
    member.drain()
    member.start()


def freeze(run, member):
    member.signal(signal.SIGSTOP)
    last_a_while(run)
    member.signal(signal.SIGCONT)


def kill_worker(run):
    kill(run.random.choice(run.workers))


def drain_worker(run):
    drain(run.random.choice(run.workers))


def freeze_worker(run):
    freeze(run, run.random.choice(run.workers))


def kill_producer(run):
    kill(run.random.choice(run.producers))


def drain_producer(run):
    drain(run.random.choice(run.producers))


def freeze_producer(run):
    freeze(run, run.random.choice(run.producers))


def kill_broker(run):
    try:
        run.broker.control("kill")
    finally:
        run.broker.control("start")


def kill_leader(run):
    run.broker.control("ctl", run.broker.node_of_leader(), "kill")
    run.await_progress("with two nodes of three")
    run.wait_until(run.broker.is_whole, "the node to come back")


def cut_links(run):
    for link in run.broker.links:
        link.cut()


def stall_links(run):
    for link in run.broker.links:
        link.stall()
    last_a_while(run)
    for link in run.broker.links:
        link.heal()


def lose_confirms(run):
    for link in run.broker.links:
        link.drop_replies()
    last_a_while(run)
    for link in run.broker.links:
        link.heal()
        link.cut()


def remove_dead_letters(run):
    # A letter that went with its queue would be lost by this fault, and not by Ferry.
    run.settle()
    run.broker.remove_dead_letters()
    for producer in run.producers:
        producer.start()
    before = run.checker.last_attempts
    run.wait_until(lambda: run.checker.last_attempts > before, "a dead letter to be due")
    run.carry_on(seconds=run.random.uniform(0.5, 2))
    run.broker.restore_dead_letters()
    run.ask("declare")


def fill_disk(run):
    ballast = run.broker.folder / "ballast"
    refused = run.checker.republished

    def publish_is_refused():
        # Again each time, since a checkpoint can give space back.
        with ballast.open("ab", buffering=0) as file, contextlib.suppress(OSError):
            while True:
                file.write(bytes(1 << 16))
        return run.checker.republished > refused

    # The files reuse their own space, so it takes a backlog to make them grow.
    with run.at_full_speed():
        run.wait_until(publish_is_refused, "a publish to find no room")
    last_a_while(run)
    ballast.unlink()


PROCESSES = (
    kill_worker,
    drain_worker,
    freeze_worker,
    kill_producer,
    drain_producer,
    freeze_producer,
)
LINKS = (cut_links, stall_links, lose_confirms)
