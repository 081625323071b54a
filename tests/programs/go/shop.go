// A list, a map, a slice and an interface, each behind a function of its own.
package main

type Account struct {
	Limits  [12]uint64
	Balance int64
}

type Large struct {
	Padding [32]uint64
	Total   uint64
}

type Node struct {
	Key  uint64
	Next *Node
}

type Counters struct{ Left, Right uint64 }

type Queue []*Node

func (q Queue) Front() *Node { return q[0] }

var fronts interface{ Front() *Node } = &Queue{nil}

var sink uint64

func mix(key, total uint64) uint64 { // mix starts
	return (key*key ^ total) * 0x9e3779b97f4a7c15 // in mix
}

//go:noinline
func (n *Node) Sum() (total uint64) { // Sum starts
	for ; n != nil; n = n.Next {
		total = mix(n.Key, total) // in Sum
	}
	return total
}

//go:noinline
func walk(head *Node) { // walk starts
	sink += head.Sum() // in walk
}

//go:noinline
func credit(accounts map[uint64]*Account, large map[string]Large) uint64 {
	accounts[1].Balance++
	return large["a"].Total
}

//go:noinline
func first(name string, weight float64, nodes []*Node) *Node {
	return nodes[len(name)+int(weight)]
}

//go:noinline
func secondKey(head *Node) uint64 {
	return first("", 0, []*Node{head}).Next.Key
}

//go:noinline
func (c *Counters) store(value uint64) {
	c.Left = value
	c.Right = value * 3
}

func main() {
	var head *Node
	for i := 0; i < 10000; i++ {
		head = &Node{uint64(i), head}
	}
	sink = credit(map[uint64]*Account{1: {}}, map[string]Large{}) + secondKey(head)
	new(Counters).store(sink)
	fronts.Front()
	for i := 0; i < 1000; i++ {
		walk(head)
		sink += head.Sum() // in main
	}
}
