package multiraft

import "testing"

func TestAddRefusesABadMembership(t *testing.T) {
	host := NewHost(Config{Node: 1})
	for name, members := range map[string]Members{
		"a replica ID of zero":     {{Replica: 0, Node: 1}},
		"a node ID of zero":        {{Replica: 1, Node: 1}, {Replica: 2, Node: 0}},
		"a repeated replica ID":    {{Replica: 1, Node: 1}, {Replica: 1, Node: 2}},
		"two replicas on one node": {{Replica: 1, Node: 1}, {Replica: 2, Node: 1}},
		"no replica on this node":  {{Replica: 1, Node: 2}},
	} {
		if _, err := host.Add(1, members, InitialPosition, nil); err == nil {
			t.Errorf("a group with %s was added", name)
		}
	}
}
