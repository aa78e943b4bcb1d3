resources: [resources.yaml]
tests:
  - name: crawlers are dropped, and a page is its path
    inputs:
      - {topic: requests, key: v7, value: {seen: 1000, url: "https://shop.example/a", agent: ExampleBot}}
      - {topic: requests, key: v1, value: {seen: 2000, url: "https://shop.example/b?c=d", agent: Firefox}}
    outputs:
      - {topic: PAGEVIEWS, key: v1, value: {page: /b, status: null}, timestamp: 2000}

  - name: a visit ends after half an hour of silence
    inputs:
      - {topic: requests, key: v1, value: {seen: 0, url: "https://shop.example/a"}}
      - {topic: requests, key: v1, value: {seen: 1800001, url: "https://shop.example/b"}}
    outputs:
      - topic: VISITS
        key: v1
        window: {start: 0, end: 0, type: session}
        value: {views: 1, landing_page: /a}
      - topic: VISITS
        key: v1
        window: {start: 1800001, end: 1800001, type: session}
        value: {views: 1, landing_page: /b}

  - name: a page that fails twice is reported once, when its window closes
    inputs:
      - {topic: requests, key: v1, value: {seen: 1000, url: "https://shop.example/pay", status: 503}}
      - {topic: requests, key: v1, value: {seen: 2000, url: "https://shop.example/pay", status: 500}}
      - {topic: requests, key: v1, value: {seen: 3000, url: "https://shop.example/pay", status: 200}}
      - {topic: requests, key: v1, value: {seen: 360000, url: "https://shop.example/pay", status: 200}}
    outputs:
      - topic: FAILING_PAGES
        key: /pay
        window: {start: 0, end: 300000, type: time}
        value: {views: 3, failures: 2}
