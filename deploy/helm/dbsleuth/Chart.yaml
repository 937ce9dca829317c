apiVersion: v2
name: dbsleuth
description: A read-only database investigator whose every claim cites a result.
type: application
version: 0.1.0
appVersion: "0.1.0"
