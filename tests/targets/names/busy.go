// Computes in Go's own code, on a goroutine's stack.
package main

var total int

//go:noinline
func compute() {
	for i := 0; i < 1000000; i++ {
		total += i * i
	}
}

func main() {
	println("ready")
	for {
		compute()
	}
}
