// Package web tests the HTTP source, metrics, traces and the dashboard of the built sluice, on real servers and in Chromium.
package web
