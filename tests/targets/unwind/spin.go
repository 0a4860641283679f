// Spins in Go code, two calls deep.
package main

import "fmt"

var total uint64

//go:noinline
func inner() {
	for {
		total++
	}
}

//go:noinline
func outer() {
	inner()
}

func main() {
	fmt.Println("ready")
	outer()
}
