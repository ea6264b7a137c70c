image: {repository: "", tag: ""}
