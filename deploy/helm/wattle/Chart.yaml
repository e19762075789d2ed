apiVersion: v2
name: wattle
description: A GPU cluster scheduler that knows how the cluster is wired and powered
version: 0.1.0
appVersion: 0.1.0
