{% macro counts(cases) %}
tests="{{ cases|length }}"{% for name, outcome in [("failures", "failure"), ("errors", "error"), ("skipped", "skipped")] %} {{ name }}="{{ cases|selectattr("outcome", "eq", outcome)|list|length }}"{% endfor %}
{% endmacro %}
<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="pruefstand" {{ counts(all)|safe }}>
{% for name, cases in suites|items %}
  <testsuite name="{{ name }}" {{ counts(cases)|safe }}>
  {% for case in cases %}
    <testcase classname="{{ name }}" name="{{ case.name }}" time="{{ case.seconds }}">
    {% if case.outcome %}
      <{{ case.outcome }} message="{{ case.message }}">{% for line in case.lines %}{{ line }}&#10;{% endfor %}</{{ case.outcome }}>
    {% elif case.message %}
      <system-out>{{ case.message }}{% for line in case.lines %}&#10;{{ line }}{% endfor %}</system-out>
    {% endif %}
    </testcase>
  {% endfor %}
  </testsuite>
{% endfor %}
</testsuites>
