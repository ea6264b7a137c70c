image: {repository: "", tag: ""}
readySeconds: 30
