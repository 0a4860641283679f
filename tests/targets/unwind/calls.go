// Computes under an inlined call and in a goroutine, while others wait for a mutex.
package main

import (
	"fmt"
	"sync"
)

var total uint64
var mutex sync.Mutex

//go:noinline
func inner() {
	for i := uint64(0); i < 1000000; i++ {
		total += i
	}
}

func inlined() {
	inner() // in inlined
}

//go:noinline
func outer() {
	inlined() // in outer
}

func work() {
	for {
		mutex.Lock()
		outer() // in work
		mutex.Unlock()
	}
}

func main() {
	go work()
	go work()
	fmt.Println("ready")
	work()
}
