<library path=".">
  <class name="Sals" type="sals_ros.console.rqt.plugin.SalsPlugin" base_class_type="rqt_gui_py::Plugin">
    <description>Watch what the robot sees, and name what it does not know.</description>
    <qtgui>
      <group><label>Robot Tools</label><icon type="theme">folder</icon></group>
      <label>sals_ros console</label>
      <icon type="theme">camera-video</icon>
    </qtgui>
  </class>
</library>
