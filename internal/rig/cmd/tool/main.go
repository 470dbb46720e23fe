// Tool prints the path of each named program, which it gets first if need be.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/kubepkg/kubepkg/internal/rig/tools"
)

func main() {
	log.SetFlags(0)
	for _, name := range os.Args[1:] {
		path, err := tools.Path(context.Background(), name)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(path)
	}
}
