from support import reply


def test_a_task_is_read_on_another_replica(replicas):
    first, second = (each.client() for each in replicas(2))
    assert reply(second.get(first.send("hi"))) == "echo: hi"
