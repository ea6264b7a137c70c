// Package directives is the table of what a Corefile may hold.
package directives
