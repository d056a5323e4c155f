apiVersion: v2
name: crds
description: The CustomResourceDefinitions of Doorward
version: 0.1.0
