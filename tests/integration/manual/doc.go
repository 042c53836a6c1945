// Package manual tests what a newcomer meets first: installing clusterctl, the tutorials and the examples.
package manual
